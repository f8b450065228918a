"""The watcher reads the stacks of threads that go on running."""

from otel_replay._run.stacks import outward

PROGRAM = """
    import gc, sys, threading, time
    from otel_replay._run.stacks import thread_frames
    from otel_replay._run.owner import Owner
    from otel_replay._schedule import positions

    def deep(depth):
        return deep(depth - 1) if depth else time.sleep(0)

    def wide(*args, a=(), b=(), c=(), d=()):
        return wide(*args, 1) if len(args) < 9 else time.sleep(0)

    def work():
        while not done:
            deep(30), wide()

    done, owner, walked = False, Owner([], []), 0
    other = threading.Thread(target=work)
    other.start()
    # As a finalizer may, this lets the other thread leave the frame that is being looked at.
    reader = threading.get_ident()
    gc.callbacks.append(lambda *_: threading.get_ident() == reader and time.sleep(0))
    gc.set_threshold(1)
    try:
        for _ in range(40):
            frame = thread_frames()[other.ident]
            frames = positions.inward(frame, owner)
            positions.position(frame, owner, 0), positions.glance(frame, len(frames), 0)
            walked += len(frames)
            time.sleep(0)
    finally:
        done = True
    print(walked)
"""


def test_a_collection_in_the_middle_of_a_walk_does_no_harm(app):
    done = app.python(PROGRAM)
    assert done.code == 0, done.err
    assert int(done.out) >= 40


def test_a_thread_that_has_ended_has_no_frames():
    assert outward(None) == []
