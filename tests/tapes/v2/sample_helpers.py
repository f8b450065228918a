"""A module of the user's beside the application."""

import threading
import time

LOCK = threading.Lock()


def add_in_turn(found, look_up, number):
    with LOCK:
        time.sleep(0.01)
        found.append(look_up(number))
