"""The agents whose samples began with format 2. The others are in v1/."""

import threading

import sample_helpers

from otel_replay import replayable, tool


@tool
def look_up(number):
    return number * number


@replayable
def helped():
    """Threads that wait for a native lock, which a second module of the user's holds."""
    found = []
    threads = [
        threading.Thread(target=sample_helpers.add_in_turn, args=(found, look_up, number))
        for number in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return found


class Cart:
    def __init__(self, items):
        self.items = items

    @tool
    def pay(self):
        paid, self.items = len(self.items), []
        return paid


@replayable
def checkout(history):
    """A tool whose body changes its receiver, and an entry that changes its argument."""
    history.append(Cart(["tea", "milk"]).pay())
