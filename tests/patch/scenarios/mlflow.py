"""It runs in the environment for MLflow."""

from unittest import mock

from mlflow.entities.model_registry import PromptVersion
from mlflow.tracing.export.mlflow_v3 import MlflowV3SpanExporter
from mlflow.tracking._model_registry import fluent

from tests.patch.scenarios.world import URL, act

exporter = MlflowV3SpanExporter(URL)


def use_mlflow():
    with mock.patch.object(exporter, "_export_traces", lambda spans: act("exported")):
        exporter.export([])
    with mock.patch.object(fluent, "MlflowClient") as client:
        client().load_prompt = lambda **_: PromptVersion("ask", 1, act("loaded"))
        return fluent.load_prompt("ask", 1, link_to_model=False).template
