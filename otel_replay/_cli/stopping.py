"""`--pdb`: stop where the replay diverges, or else where the entry raised."""

import pdb
from types import FrameType

import click

from otel_replay._cli.common import tell
from otel_replay._cli.outcome import error_text
from otel_replay._core.divergence import Divergence
from otel_replay._report.terminal import divergence_text


class PostMortem:
    def __init__(self) -> None:
        self.stopped = False

    def at_divergence(self, divergence: Divergence, frame: FrameType | None) -> None:
        if frame is not None:
            self.stopped = True
            click.echo(divergence_text(divergence) + "\n", err=True)
            debugger = pdb.Pdb(nosigint=True)
            debugger.reset()
            debugger.interaction(frame, None)

    def at_error(self, error: BaseException) -> None:
        self.stopped = True
        tell(error_text(error))
        # An exception that comes from the tape is raised in our frames, which would only distract.
        last = link = error.__traceback__
        while link is not None:
            if not str(link.tb_frame.f_globals.get("__name__")).startswith("otel_replay."):
                last = link
            link = link.tb_next
        if last is not None:
            last.tb_next = None
        pdb.post_mortem(error.__traceback__)
