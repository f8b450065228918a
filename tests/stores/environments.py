"""Each store's SDK has an environment of its own, since their requirements conflict."""

from tests.corpus.family import ROOT, environment

_OLDER_SDK = "opentelemetry-sdk<1.46"  # Phoenix's own exporters fail with a newer one.
PACKAGES = {
    "langfuse": ["langfuse", "openai"],
    "logfire": ["logfire", "openai"],
    "mlflow": ["mlflow", "openai"],
    "phoenix": ["arize-phoenix-otel", "openai", "openinference-instrumentation-openai", _OLDER_SDK],
    "phoenix-server": ["arize-phoenix", _OLDER_SDK],
}
NO_TELEMETRY = {
    "PYTHONPATH": str(ROOT),
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
}


def python_for(store):
    return environment(store, PACKAGES[store])
