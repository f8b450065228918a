"""`otel-replay keygen`."""

import os
from pathlib import Path

import click

from otel_replay._cli.common import tell
from otel_replay._wire import sealing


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
    path = Path(os.path.expanduser(out))
    try:
        private, public = sealing.generate()
        os.makedirs(path.parent, exist_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"# id: {sealing.id_of(public)}\n# public: {public}\n{private}\n")
    except FileExistsError:
        raise click.UsageError(
            f"{out} exists, and tapes may depend on the key in it. Choose another --out."
        ) from None
    except OSError as error:
        raise click.UsageError(f"Cannot write {out}: {error.strerror}.") from None
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    tell(f"Wrote the private key to {out}. Keep it out of production and version control.")
    click.echo(public)
