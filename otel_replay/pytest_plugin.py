"""Replay tapes as tests."""
