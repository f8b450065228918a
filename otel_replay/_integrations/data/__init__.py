"""Databases, queues and other clients that reach their servers from C."""
