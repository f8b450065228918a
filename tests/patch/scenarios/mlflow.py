"""It runs in the environment for MLflow."""

from unittest import mock

from mlflow.tracing.export.mlflow_v3 import MlflowV3SpanExporter

from tests.patch.scenarios.world import URL, act

exporter = MlflowV3SpanExporter(URL)


def use_mlflow():
    with mock.patch.object(exporter, "_export_traces", lambda spans: act("exported")):
        return exporter.export([])
