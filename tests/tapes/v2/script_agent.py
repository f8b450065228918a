"""A script with no mark of ours, which is recorded whole."""

import atexit
import random
import sys

atexit.register(print, "Bye.")
city = input("Where to? ")
wishes = sys.stdin.read().split()
print(f"{sys.argv[1]} goes to {city} on day {random.randrange(1, 29)}, for {' and '.join(wishes)}.")
print("No seats are left.", file=sys.stderr)
sys.exit(3)
