"""`otel-replay demo`."""

import contextlib
import os
from urllib.parse import urlsplit

import click

from otel_replay._cli.endpoint import Endpoint, endpoint_options
from otel_replay._cli.own_runs import forget_settings

_SOURCE_SETTINGS = ("OTEL_REPLAY_CA_FILE", "OTEL_REPLAY_SOURCE_HEADERS", "OTEL_REPLAY_WAIT")


@click.command("demo")
@endpoint_options
@click.option("--jaeger", metavar="URL", help="Replay by trace id from this Jaeger.")
@click.option(
    "--base-url", metavar="URL", help="An OpenAI-compatible API. Its key is OPENAI_API_KEY."
)
@click.option("--model", metavar="NAME", help="The model to ask there.")
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Give up after this many runs. [default: 20 with --base-url, else 400]",
)
def command(
    endpoint: str | None,
    protocol: str | None,
    jaeger: str | None,
    base_url: str | None,
    model: str | None,
    runs: int | None,
) -> None:
    """Catch an agent's rare bug, replay it, and try the fix.

    Needs no server and no key. Leaves the agent and its tapes in ./otel-replay-demo.

    \b
    Example:
      otel-replay demo
      otel-replay demo --endpoint http://localhost:4318 --jaeger http://localhost:16686
      otel-replay demo --base-url http://localhost:11434/v1 --model qwen3
    """
    from otel_replay._cli._demo import folder, stand_in, story
    from otel_replay._cli._demo.runs import Production

    if bool(base_url) != bool(model):
        raise click.UsageError("Give --base-url and --model together.")
    if base_url and not base_url.startswith(("http://", "https://")):
        raise click.UsageError("--base-url must be a URL, such as http://localhost:11434/v1.")
    collector = Endpoint.configured(endpoint, protocol) if endpoint or jaeger or protocol else None
    forget_settings(_SOURCE_SETTINGS)
    try:
        story.introduce(folder.prepare(), model, collector)
        with contextlib.ExitStack() as live:
            url = base_url or live.enter_context(stand_in.serving())
            if not base_url:  # The stand-in needs no key, and a proxy could not reach it.
                os.environ.pop("OPENAI_API_KEY", None)
                exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
                os.environ["no_proxy"] = f"{exempt},{urlsplit(url).hostname}"
            production = Production(url.rstrip("/"), model or stand_in.MODEL, collector)
            live.callback(production.close)
            recorded = story.record(production, runs or (20 if base_url else 400))
        story.replay(recorded, jaeger, stand_in_stopped=not base_url)
    except OSError as error:
        if not error.filename:
            raise
        raise click.ClickException(
            f"Cannot write {error.filename}: {error.strerror}. Run the demo from another folder."
        ) from None
