"""Requests of a user who is logged in replay without the password, the cookie or the key."""

import base64
import secrets
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.integrations.web.test_asgi import edited
from tests.support.app import App
from tests.support.exported import everything_in

KEY, PASSWORD, TOKEN = (secrets.token_hex(12) for _ in range(3))
APPS = [f"--app=agent:{name}_app" for name in ("flask", "starlette", "django")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("logins"))
    app.write((Path(__file__).parent / "apps/logins.py").read_text())
    script = f"print(json.dumps(agent.traffic({PASSWORD!r}, {TOKEN!r})))"
    statuses, cookies = app.record(script, env={"APP_SECRET": KEY}).json
    assert statuses == [200, 403, 401, *[200] * 8]
    (app.folder / "users.db").unlink()
    return SimpleNamespace(app=app, cookies=cookies)


def test_every_request_reproduces_and_a_changed_session_diverges(site):
    with edited(site.app, 'user="ada"', 'user="eve"', "agent.py"):
        runs = site.app.cli("replay", site.app.tape, *APPS, "--all", "--json").json["runs"]
    [changed] = [run for run in runs if run["status"] != "reproduced"]
    assert [each["path"] for each in changed["divergence"]["differences"]] == ["input.value.user"]
    assert len(runs) == 11
    # Only the webhook's handler works out a secret of its own.
    assert len([run for run in runs if run.get("unverified")]) == 1


def test_no_credential_is_on_the_tape(site):
    text = everything_in(site.app.tape)
    assert "visits" in text
    encoded = [base64.b64encode(TOKEN[shift:].encode())[:20].decode() for shift in range(3)]
    hidden = [KEY, PASSWORD, TOKEN, *encoded, *site.cookies, "md5$", "$2b$", "$argon2", "pbkdf2:"]
    assert [each for each in hidden if each in text] == []
