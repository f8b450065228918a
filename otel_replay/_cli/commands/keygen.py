"""`otel-replay keygen`."""

import os

import click

from otel_replay._cli.files import writing
from otel_replay._cli.output import tell
from otel_replay._wire import encryption


@click.command("keygen")
@click.option("--out", "-o", required=True, metavar="FILE", help="Where to write the private key.")
def command(out: str) -> None:
    """Make a key pair for encrypted tapes, and print the public key.

    Give the public key to ReplaySpanProcessor(encrypt_to=[...]) or OTEL_REPLAY_ENCRYPT_TO, and
    the file to --key when you read a tape.

    \b
    Example:
      otel-replay keygen --out replay.key
    """
    if out == "-":
        raise click.UsageError("The private key is never printed. Give --out a file's name.")
    try:
        private, public = encryption.generate()
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    with writing(out) as path:
        if path.exists():
            raise click.UsageError(
                f"{out} exists, and tapes may depend on the key in it. Choose another --out."
            )
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"# id: {encryption.id_of(public)}\n# public: {public}\n{private}\n")
    tell(f"Wrote the private key to {out}. Keep it out of production and version control.")
    click.echo(public)
