"""Logging in, and then acting as that user, in Django, Flask and Starlette."""

import hashlib
import hmac
import os
import re
import secrets
import uuid

import argon2
import bcrypt
import django
import flask
from django.conf import settings
from django.contrib import auth
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.urls import path
from fastapi import FastAPI, Request
from itsdangerous import URLSafeTimedSerializer
from passlib.context import CryptContext
from pwdlib import PasswordHash
from pwdlib.hashers.bcrypt import BcryptHasher
from starlette.middleware.sessions import SessionMiddleware
from werkzeug import security

from otel_replay import ReplayMiddleware, ReplayWSGIMiddleware

KEY = os.environ["APP_SECRET"]

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["testserver"],
    SECRET_KEY=KEY,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "users.db"}},
    INSTALLED_APPS=[f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
)
django.setup()


def form(request):
    return HttpResponse(f'<input name="csrfmiddlewaretoken" value="{get_token(request)}">')


def log_in(request):
    if not (user := auth.authenticate(request, **request.POST.dict())):
        return HttpResponse(status=401)
    auth.login(request, user)
    request.session["access_token"] = request.POST["access_token"]
    return JsonResponse({"id": uuid.uuid4()})


def me(request):
    request.session["visits"] = request.session.get("visits", 0) + 1
    return JsonResponse({"user": request.user.username, "visits": request.session["visits"]})


def log_out(request):
    auth.logout(request)
    return JsonResponse({})


urlpatterns = [path(view.__name__, view) for view in (form, log_in, me, log_out)]
django_app = ReplayWSGIMiddleware(get_wsgi_application())

flask_app = flask.Flask(__name__)
flask_app.secret_key = KEY
flask_app.wsgi_app = ReplayWSGIMiddleware(flask_app.wsgi_app, routes=["/flask/*"])
links = URLSafeTimedSerializer(KEY, "reset")
argon = argon2.PasswordHasher(time_cost=1, memory_cost=64)
passlib = CryptContext(["pbkdf2_sha256"], pbkdf2_sha256__rounds=9)
pwdlib = PasswordHash([BcryptHasher(rounds=4)])


@flask_app.post("/flask/sign_up")
def sign_up():
    password, tried = flask.request.form["password"], flask.request.form["old_password"]
    flask.session.update(user="ada", access_token=flask.request.form["access_token"])
    by_werkzeug = security.generate_password_hash(password, "pbkdf2:sha256:9")
    by_bcrypt = bcrypt.hashpw(password.encode(), bcrypt.gensalt(4))
    return {
        "same": [
            security.check_password_hash(by_werkzeug, tried),
            bcrypt.checkpw(tried.encode(), by_bcrypt),
            passlib.verify(tried, passlib.hash(password)),
            pwdlib.verify(tried, pwdlib.hash(password)),
            argon.verify(argon.hash(password), password),
        ],
        "link": f"https://example.com/reset/{links.dumps('ada')}",
    }


@flask_app.get("/flask/me")
def flask_me():
    return {"user": flask.session["user"]}


@flask_app.post("/flask/webhook")
def webhook():
    expected = hmac.new(KEY.encode(), flask.request.data, hashlib.sha256).hexdigest()
    return {"genuine": secrets.compare_digest(expected, flask.request.headers["X-Signature"])}


starlette_app = FastAPI()
starlette_app.add_middleware(SessionMiddleware, secret_key=KEY)
starlette_app.add_middleware(ReplayMiddleware, routes=["/starlette/*"])


@starlette_app.post("/starlette/visit")
async def visit(request: Request):
    request.session.update(await request.json(), visits=request.session.get("visits", 0) + 1)
    return {"visits": request.session["visits"]}


def traffic(password, token):
    """Gives each status, and every cookie that was set."""
    import httpx
    from django.core.management import call_command
    from fastapi.testclient import TestClient

    call_command("migrate", verbosity=0)
    auth.get_user_model().objects.create_user("ada", password=password)
    answers = []
    how = {"base_url": "http://testserver", "event_hooks": {"response": [answers.append]}}
    given = {"username": "ada", "password": password, "access_token": token}

    with httpx.Client(transport=httpx.WSGITransport(django_app), **how) as browser:
        csrf = {"csrfmiddlewaretoken": re.findall(r'value="(.*)"', browser.get("/form").text)[0]}
        browser.post("/log_in", data=given)
        browser.post("/log_in", data=given | csrf | {"password": "not-the-0ne"})
        browser.post("/log_in", data=given | csrf)
        assert browser.get("/me").json() == {"user": "ada", "visits": 1}
        browser.post("/log_out", headers={"X-CSRFToken": browser.cookies["csrftoken"]})
    with httpx.Client(transport=httpx.WSGITransport(flask_app), **how) as browser:
        browser.post("/flask/sign_up", data=given | {"old_password": "an0ther-one"})
        browser.get("/flask/me")
        signature = hmac.new(KEY.encode(), b"paid", hashlib.sha256).hexdigest()
        browser.post("/flask/webhook", content=b"paid", headers={"X-Signature": signature})
    with TestClient(starlette_app) as browser:
        answers += [browser.post("/starlette/visit", json={"access_token": token}) for _ in "12"]
    cookies = [value for each in answers for value in each.cookies.values()]
    return [each.status_code for each in answers], cookies
