"""A real MLflow, and its SDK."""

import pytest

from tests.stores.recorded import Checks, Recorded
from tests.stores.servers import mlflow_server
from tests.support.app import App

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("mlflow"))
    with mlflow_server(tmp_path_factory.mktemp("server")) as url:
        app.env |= {"MLFLOW_TRACKING_URI": url, "MLFLOW_USE_DEFAULT_TRACER_PROVIDER": "false"}
        prompt = "import mlflow; mlflow.genai.register_prompt('ask', 'Say: {{question}}')"
        yield Recorded("mlflow", url, app).record(before=prompt)


@pytest.fixture
def links():
    return ["/#/experiments/1/traces?selectedEvaluationId=tr-{}", "/#/experiments/1/traces/tr-{}"]


@pytest.fixture
def otlp():
    return "", "x-mlflow-experiment-id=0"


class TestMLflow(Checks):
    pass


def test_mlflows_own_form_of_the_id(recorded):
    assert recorded.cli("show", f"tr-{recorded.small}", "--source", recorded.source).exit_code == 0


ADD = "provider.add_span_processor(ReplaySpanProcessor(tracer_provider=provider))"
REMOTE = """
carrier = {"traceparent": "00-" + "ab" * 16 + "-" + "cd" * 8 + "-01"}
context.attach(propagate.extract(carrier))
"""


@pytest.mark.parametrize(
    ("apart", "set_up", "warning"),
    [
        ("true", "ReplaySpanProcessor()", "nothing exports the spans"),
        ("true", ADD, "in a trace apart"),
        ("false", f"{ADD}; mlflow.set_experiment('other')", "replaced its tracer provider"),
        ("false", ADD + REMOTE, "that another service began"),
    ],
)
def test_a_set_up_that_loses_tapes_is_named(recorded, apart, set_up, warning):
    lines = [
        "import mlflow",
        "from opentelemetry import context, propagate",
        "from otel_replay import ReplaySpanProcessor, replayable",
        "mlflow.set_experiment('other')",
        "provider = mlflow.tracing.get_bridged_tracer_provider()",
        set_up,
        "print(replayable(lambda: 7)())",
    ]
    done = recorded.python("\n".join(lines), MLFLOW_USE_DEFAULT_TRACER_PROVIDER=apart)
    assert (done.out, done.err.count("otel-replay ")) == ("7\n", 1), done.err
    assert warning in done.err
