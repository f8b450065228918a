"""SQL: one event for a statement, whichever driver or ORM makes it.

Statements are matched, and connections are not. To connect, ping, begin and return to a pool is
housekeeping, which differs between a warm and a cold process: it is done off the tape, and on
replay not at all. See docs/reference/databases.md.
"""
