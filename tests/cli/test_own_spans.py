from pathlib import Path

from otel_replay._cli._doctor import own_spans
from otel_replay._cli.commands import doctor


def test_the_doctor_names_the_switch_of_what_is_installed(monkeypatch, capsys):
    monkeypatch.setattr(own_spans, "version_of", {"google-adk": "1.0"}.get)
    doctor._warn_of_own_spans()
    said = " ".join(capsys.readouterr().err.split())
    assert "keys in the clear" in said and "strands" not in said
    assert "google-adk: set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=false." in said


def test_the_doctor_does_not_warn_if_no_such_package_is_installed(monkeypatch, capsys):
    monkeypatch.setattr(own_spans, "version_of", {}.get)
    monkeypatch.setattr(own_spans, "entry_points", lambda group: [])
    doctor._warn_of_own_spans()
    assert not capsys.readouterr().err


def test_the_doctor_names_an_instrumentation(tmp_path, monkeypatch):
    (info := tmp_path / "acme_spans-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-spans\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[opentelemetry_instrumentor]\nacme = acme:Spans\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "acme-spans" in own_spans.writers() and "otel-replay" not in own_spans.writers()


def test_the_manual_has_each_switch():
    page = (Path(__file__).parents[2] / "docs/reference/other-libraries.md").read_text()
    for switch in own_spans._SWITCHES.values():
        names = [word for word in switch.split() if "_" in word]
        assert names and all(name in page for name in names), switch
