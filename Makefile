# Each target does its own set-up, and needs only Python 3.11 or newer.
PYTHON ?= python3
OLDEST_SDK = opentelemetry-sdk==1.30.0 opentelemetry-exporter-otlp==1.30.0 \
	opentelemetry-instrumentation-httpx==0.51b0
CORE_TESTS = tests/boundaries tests/record tests/sources tests/wire/test_damage.py \
	tests/wire/test_encryption.py

TESTS = -m "not slow"

.PHONY: test test-all lint test-newest test-oldest services demo unchanged

test: lint test-newest test-oldest

# Also what takes too long for every change: other trace stores, and the corpus of frameworks.
test-all: TESTS =
test-all: test

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

test-newest: .venv/installed services
	.venv/bin/pytest -n 3 --dist loadfile $(TESTS)

test-oldest: .venv-oldest/installed services
	.venv-oldest/bin/pytest -n 3 --dist loadfile $(TESTS) $(CORE_TESTS)

# Builds Jaeger and a Collector once, if Go is installed. Without them, the tests that need them skip.
services:
	$(PYTHON) tests/services/install.py

# CPython's and AnyIO's own tests, with recording on. It needs Linux.
unchanged: .venv/installed
	.venv/bin/python -m tests.unchanged

demo: .venv-demo/installed
	.venv-demo/bin/otel-replay demo

.venv/installed: PACKAGES = -e '.[dev]'
.venv-oldest/installed: PACKAGES = -e '.[test]' $(OLDEST_SDK)
.venv-demo/installed: PACKAGES = -e .

%/installed: pyproject.toml Makefile
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check uv
	$*/bin/uv pip install --quiet --python $* --compile-bytecode $(PACKAGES)
	touch $@
