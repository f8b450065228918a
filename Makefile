# Each target does its own set-up, and needs only Python 3.11 or newer.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
OLDEST_SDK = opentelemetry-sdk==1.30.0 opentelemetry-exporter-otlp==1.30.0 \
	opentelemetry-instrumentation-httpx==0.51b0

# What reaches into the interpreter: its loops, threads, files, C types, frames and bytecode.
PYTHON_TESTS = tests/schedule tests/integrations/machine tests/test_sample_tapes.py::test_it_replays \
	$(addprefix tests/boundaries/test_,clock.py entries.py everyday.py newer_python.py) \
	$(addprefix tests/boundaries/test_,shutdown.py tools.py) \
	$(addprefix tests/cli/test_,demo.py::test_the_story_is_told_and_true step_in.py watch.py) \
	$(addprefix tests/core/test_,set_order.py values.py values_exceptions.py values_restore.py) \
	$(addprefix tests/patch/test_,standard_library.py walker.py) \
	$(addprefix tests/record/test_,fork.py signals.py) \
	$(addprefix tests/replay/test_,seal.py seal_files.py)
# What touches OpenTelemetry's SDK.
SDK_TESTS = tests/boundaries/test_shutdown.py tests/sources/test_file_exporter.py \
	$(filter-out %/test_memory.py %/test_pipeline.py %/test_secret_streams.py %/test_signals.py, \
		$(wildcard tests/record/test_*.py))

TESTS = -m "not slow"

.PHONY: test test-all lint test-suite test-newest-python test-oldest-sdk services demo unchanged

test: lint test-suite test-newest-python test-oldest-sdk

# Also what takes too long for every change: other trace stores, and the corpus of frameworks.
test-all: TESTS =
test-all: SDK_TESTS = tests/boundaries tests/record tests/sources
test-all: services test

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

test-suite: .venv/installed services
	.venv/bin/pytest -n 3 --dist loadfile $(TESTS)

# With CI set, a missing interpreter fails.
ifeq ($(shell $(NEWEST_PYTHON) -c 'print("found")' 2>/dev/null),found)
test-newest-python: .venv-newest-python/installed
	.venv-newest-python/bin/pytest -n 3 --dist loadfile $(TESTS) $(PYTHON_TESTS)
else
test-newest-python:
	@echo "$(NEWEST_PYTHON) was not found, so the tests on the newest Python did not run."
	@echo "Install it, as with 'uv python install 3.15', or give its path: make test NEWEST_PYTHON=PATH"
	@test -z "$(CI)"
endif

test-oldest-sdk: .venv-oldest-sdk/installed
	.venv-oldest-sdk/bin/pytest -n 3 --dist loadfile $(TESTS) $(SDK_TESTS)

# Builds Jaeger and a Collector once, if Go is installed. Without them, the tests that need them skip.
services:
	$(PYTHON) tests/services/install.py

# CPython's and AnyIO's own tests, with recording on. It needs Linux.
unchanged: .venv/installed
	.venv/bin/python -m tests.unchanged

demo: .venv-demo/installed
	.venv-demo/bin/otel-replay demo

.venv/installed: PACKAGES = -e '.[dev]'
.venv-newest-python/installed: PACKAGES = -e '.[test]' jinja2 pyjwt sqlalchemy
.venv-newest-python/installed: override PYTHON = $(NEWEST_PYTHON)
.venv-oldest-sdk/installed: PACKAGES = -e '.[test]' $(OLDEST_SDK)
.venv-demo/installed: PACKAGES = -e .

# Libraries are held to the versions that their integrations declare. A later release would make
# the product warn, and so fail tests that have nothing to do with it.
%/installed: pyproject.toml Makefile
	$(PYTHON) -m venv --clear $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check uv
	sed -n 's/^Versions: `\([^`]*\)`.*/\1/p' docs/patches.md > $*/declared.txt
	$*/bin/uv pip install --quiet --python $* --compile-bytecode -c $*/declared.txt $(PACKAGES)
	touch $@
