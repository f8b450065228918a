"""The order in which a run goes on: noted while recording, and brought back on replay.

Theory of operation
-------------------

A run's own code is deterministic between *wake-ups*: a call returns, a timer fires, a wait ends, a
job starts. Each wake-up has a key that is the same in every process. The tape lists the keys in
the order in which they happened, and each entry is a *turn*.

**Recording only watches** (watching.py). Everything goes on the moment that it would have without
us, and the turn is noted as the last thing before the application's next statement.

**Replay steers** (steering.py, thread_steering.py). One thread runs at a time. Whatever has to wait
hands in a `Wake`, and the dispatcher (dispatcher.py) lets the one go on that the tape has next.

*asyncio.* A wake-up may come while other callbacks of the run are ready, so its place is a count:
how many of the run's own callbacks had started since the turn before. Callbacks inside a call do
not count, since replay has none of them. Replay keeps the run's callbacks in a queue of its own
(loop_queue.py), and at that count runs the woken task directly, ahead of the queue. Where none was
ready the turn says "idle" and has no count, so that a cold process or an edit does not shift it.

*Threads.* The interpreter runs one thread at a time too, and mostly switches where one blocks. So
the code from a turn to the thread's next call, sleep or wait usually runs in one piece. It does not
if the thread waits for a native lock, blocks in C, or is preempted. So whoever takes a turn looks
where each thread stands that is in the middle of such a stretch (positions.py). Once that thread
is found to have moved on, or shows it with a clock or random read, it gets a *resume* turn, which
holds the place where it had stood. Replay traces that stretch, stops the thread at that place
(parking.py, hooks/locks.py), and lets it go on at the resume.

A place is an instruction of the user's code. The thread stops after it, or before it if it calls a
queue, semaphore, event or future that had not yet taken its lock. If that is not exact enough, the
calls or the outcome differ, and the report names the race. The entry is never run again in another
order: what the first try left in the process could make a changed program look reproduced.

*Sets.* Tasks and futures lie in sets, ordered by their addresses. The recorder notes those hashes,
and replay makes objects that have them (hashes.py).

*The run's end.* The tape notes where it found each job, and replay holds the job there. Jobs that
are not on the tape are started before the verdict, so that a call which they add is seen.

*What binds.* Only the turns of calls must be followed. A warm and a cold process start different
jobs and set different timers inside libraries, so any other turn may be missing on either side.
When the tape's next turn has no taker, the dispatcher tries, in this order:

1. a wake-up that is not on the tape;
2. leaving the turn out, unless it is a call's;
3. a later wake-up, ahead of its turn;
4. a timer that is not on the tape.

If none of them can go, the replay has stalled, and the watchdog (watchdog.py) says so.

Format 1 was recorded by making production take turns. Its rules are in format1.py.
"""
