import httpx
import pytest

from tests.services.fixtures import require


def test_prometheus_starts_and_restarts(services, tmp_path):
    config = tmp_path / "prometheus.yaml"
    config.write_text("scrape_configs: []")
    prometheus = services.prometheus(config)
    prometheus.restart()
    answer = httpx.get(f"{prometheus.query_url}/api/v1/query", params={"query": "1 + 1"})
    assert answer.json()["data"]["result"][1] == "2"


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_a_missing_program_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome.Exception, match="no-such-program is missing"):
        require("no-such-program")
