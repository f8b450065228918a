"""Words on a tape by which a reader recognises a note or a leak. Tapes hold them, so they stay."""

READ_SECRETS = "read secrets or os.urandom"
"""In a note, after the name of the function that did so."""

DATABASE_FILE_LEAK = "a statement on the"
"""How a leak begins that is the use of a local database file. A replay goes on, with a copy."""
