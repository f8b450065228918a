"""The errors that say a tape cannot be used."""


class TapeError(Exception):
    """The tape is missing, incomplete, damaged or locked."""


class TapeCut(TapeError):
    """The replay matched as far as a tape whose end is missing."""
