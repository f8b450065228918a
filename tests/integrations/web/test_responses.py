"""What of a response is stored and compared."""

from otel_replay._integrations.web.messages import Response
from tests.support.exported import everything_in

AGENT = """
    from http.cookies import SimpleCookie
    from otel_replay import ReplayMiddleware

    async def site(scope, receive, send):
        if scope["type"] == "http":
            cookie = SimpleCookie({"theme": "dark"})["theme"]
            cookie.update({"expires": 3600, "max-age": 3600, "httponly": True, "path": "/"})
            headers = [(b"set-cookie", cookie.OutputString().encode())]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body"})

    app = ReplayMiddleware(site)

    async def get():
        async def send(message): ...
        await app({"type": "http", "method": "GET", "path": "/"}, None, send)
"""


def test_a_cookie_that_loses_an_attribute_diverges(app):
    app.write(AGENT).record("asyncio.run(agent.get())")
    attributes = app.replay().reproduced["cookie_attributes"]
    assert attributes == ["Expires; HttpOnly; Max-Age=3600; Path=/"]
    app.edit('"httponly": True', '"httponly": False')
    assert "HttpOnly" in str(app.replay().divergence["differences"])


def test_format_1_has_only_names_and_values():
    response = Response(of_format_1=True)
    response.headers = [("set-cookie", "theme=dark; Secure")]
    assert [name for name in response.describe() if "cookie" in name] == ["cookie_names", "cookies"]


def test_a_body_that_cannot_be_searched_for_secrets_is_only_a_digest():
    response = Response()
    response.headers = [("content-encoding", "compress")]
    response.add(b"packed")
    assert response.describe()["body"].keys() == {"bytes", "sha256"}


def test_a_secret_in_a_body_of_utf_16_is_redacted(app):
    body = '{"api_key": "Zq09xT7vK9mW"}'.encode("utf-16")
    app.write(AGENT.replace('response.body"}', f'response.body", "body": {body!r}}}'))
    app.record("asyncio.run(agent.get())")
    stored = everything_in(app.tape)
    assert '"utf-16"' in stored
    assert "api_key" in stored
    assert "Zq09xT7vK9mW" not in stored
