"""The user's application: which one a tape belongs to, how to import it, and where its entry is."""

import click


class AppError(click.ClickException):
    """The command line does not fit the application or the tape. It exits as wrong usage does."""

    exit_code = 2
