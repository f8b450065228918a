"""The default rules, both ways: what must go, and what must stay."""

import json
import random
import string
import uuid

import pytest

from benchmarks.redaction import source
from otel_replay._wire.redact import Redactor, Rules

R = "[REDACTED]"
CHANCE = random.Random(13)


def drawn(size, alphabet=string.ascii_letters + string.digits):
    return "".join(CHANCE.choices(alphabet, k=size))


KEY, HEX = drawn(32), drawn(32, "0123456789abcdef")


def text(given, series="in"):
    return Redactor(Rules()).text(given, series)


def everywhere(name, value):
    """What becomes of a named value in a result, a JSON body, a header of an answer and a query."""
    body = json.dumps({name: value}).encode()
    return {
        Redactor(Rules()).data({name: value}, "in")[name],
        json.loads(Redactor(Rules()).body(body, "application/json", "in"))[name],
        json.loads(text(body.decode()))[name],
        *([] if " " in value else [text(f"{name}={value}").partition("=")[2]]),
    }


WEAK = [
    "token",
    "key",
    "auth",
    "pass",
    "seed",
    "AZURE_OPENAI_KEY",
    "API_KEY_PROD",
    "jwt_key",
    "fernet_key",
    "totp_seed",
    "session_key",
    "Helicone-Auth",
    "reset_token",
    "tokenValue",
    "secret_for_webhooks",
    "client-key-data",
    "password_old",
    "keys",
]
RANDOM = [
    *(KEY, HEX, drawn(43) + "=", drawn(32, string.ascii_uppercase + "234567"), "tok_" + drawn(16)),
    *(str(uuid.UUID(HEX)), "7KQ2-X9FD-M3ZP-W8RT", "Tr0ub4dor!3x", drawn(30, string.digits)),
]
PLAIN = [
    *("ETH", "PROJ-12", "colour", "retry_limit", "userProfileSettings", "20310506", "oauth2"),
    *("2031-05-06T10:00:00Z", f"uploads/{HEX}.png", f"user:{HEX[:12]}", "https://example.com/a1b2"),
]


@pytest.mark.parametrize("name", WEAK)
def test_under_a_weak_name_the_value_decides(name):
    assert [value for value in RANDOM if everywhere(name, value) != {R}] == []
    is_password = name in ("auth", "pass", "Helicone-Auth", "password_old")
    plain = PLAIN[:1] + PLAIN[2:7] if is_password else PLAIN
    assert [value for value in plain if everywhere(name, value) != {value}] == []


@pytest.mark.parametrize(
    "name", ["password", "smtp_pass", "password_digest", "recovery_codes", "GEMINI_API_KEY_2"]
)
def test_under_a_strong_name_any_value_goes(name):
    assert everywhere(name, "swordfish") == {R}


@pytest.mark.parametrize(
    "name",
    [
        "next_page_token",
        "$skiptoken",
        "idempotency_key",
        "cache_key",
        "key_id",
        "token_name",
        "public_key",
        "author",
        "keyword",
        "passage",
        "tokenizer",
    ],
)
def test_names_of_random_values_that_open_nothing(name):
    assert everywhere(name, KEY) == {KEY}


def test_nearly_all_random_values_look_secret():
    alphabets = ("0123456789abcdef", string.ascii_letters + string.digits + "-_+/")
    values = [drawn(size, alphabet) for alphabet in alphabets for size in (24, 40) * 250]
    kept = [value for value in values if text(f'token="{value}"') != f'token="{R}"']
    assert len(kept) <= 5, kept


def test_a_weak_container_keeps_its_ordinary_fields():
    def shape(secret):
        auth = {"lease_duration": 3600, "policies": ["default"], "entity_id": HEX, "value": secret}
        return {"auth": auth, "total_token": 15, "seed": 1234567890}

    redactor = Redactor(Rules())
    assert redactor.data(shape(KEY), "in") == json.loads(text(json.dumps(shape(KEY)))) == shape(R)
    pair = {"auth": {"$": "tuple", "items": ["ada", "swordfish"]}}
    assert redactor.data(pair, "in")["auth"]["items"] == ["ada", R]


def test_a_header_with_a_weak_name_is_dropped_alike_with_a_stand_in():
    for value in (KEY, "placeholder", "Bearer test"):
        sent = [("helicone-auth", value), ("x-tenant-key", value), ("x-project-key", "PROJ")]
        assert [text for _, text in Redactor(Rules()).headers(sent, "in")] == [R, R, "PROJ"]


@pytest.mark.parametrize(
    "form",
    [
        'api_key: str = "§"',
        '    token: Optional[str] = Field(default="§")',
        "ENV DB_PASSWORD §",
        "mysql -u root -p§ shop",
        "curl -s -u ada:§ https://example.com",
        "sshpass -p '§' ssh host",
        "redis-cli -h cache -a § ping",
        "mongosh -u ada -p § shop",
        "7z a -p§ out.7z",
        "zip -r -P § out.zip notes",
        "sqlcmd -U sa -P § -Q go",
        "ldapsearch -x -w §",
        "keytool -list -storepass §",
        "DEBUG=1\nDB_PW=§\n",
        "export HASH_SALT='§'",
        "DETAIL:  Key (api_key)=(§) already exists.",
        "DETAIL:  Failing row contains (7c9e6679-7425-40de-944b-e07fc1f90ae7, null, §, Ada).",
        "machine example.com login ada password §",
        "machine example.com\n  password §\n  login ada\n",
        "users:\n- name: a\n  user:\n    client-key-data: §\n",
        "    token: §\n",
        "- name: DB_PASSWORD\n  value: §\n",
        "password: |\n  §\n",
        "https://example.com/a?X-Amz-Expires=60&amp;X-Amz-Signature=§&amp;b=1",
        "CREATE USER a IDENTIFIED BY '§';",
        'key="note password=§"',
        'SIGNING_KEY = (\n    "§"\n)',
        'KEY = ("-----BEGIN ' + 'PRIVATE KEY-----\\n"\n    "§\\n"\n    "§\\n"\n    "-----END")',
    ],
)
def test_places_that_hold_a_secret(form):
    assert text(form.replace("§", KEY)) == form.replace("§", R)
    assert json.loads(text(json.dumps([form.replace("§", KEY)]))) == [form.replace("§", R)]
    for gap in (1, 140, 290, 900):  # A long text is searched only near each rule's own words.
        long = ("\nplain one" * gap + "\n").join(["", form, form, ""])
        assert text(long.replace("§", KEY)) == long.replace("§", R)


def test_a_key_in_the_place_of_a_user():
    assert (
        text(f"https://{HEX}@o1.ingest.example.com/4") == "https://REDACTED@o1.ingest.example.com/4"
    )


@pytest.mark.parametrize(
    "prefix",
    ["A" + "Q.", "bedrock-" + "api-key-", "OTEL-REPLAY-" + "PRIVATE-", "gl" + "rt-", "dp" + ".pt."],
)
def test_key_formats(prefix):
    assert text(f"use {prefix}{drawn(58)} now") == f"use {R} now"


@pytest.mark.parametrize(
    "line",
    [
        "pwd = os.getcwd()",
        "password = getpass('Password: ')",
        "password = pw",
        "    self.secret = secret",
        "    password = entered",
        "12\t    password = entered",
        "connect(user=user, password=entered)",
        "        password=entered,",
        "{'password': entered}",
        'print("password: " + password + "!")',
        'url = "postgres://h/?password=" + password + "&a=1"',
        'password = f"{first}{last}"',
        'headers = {"Authorization": "Bearer " + token}',
        "def f(password: SecretStr, secret: bytes = None):",
        "    credentials: Credentials",
        "    if not password: raise Missing",
        "const secret = process.env.SECRET;",
        "cookies = []",
        "api_key=API_KEY,",
        "    token_endpoint: AnyHttpUrl",
        "def f(private_key: ed25519.Ed25519PrivateKey):",
        "# It begins -----BEGIN " + "PRIVATE KEY----- as usual\nimport os\n",
        "DB_PASSWORD=$DB_PASSWORD",
        'query("password=%s", value)',
        "Forgot password: click the link",
        "https://example.com/browse?key=PROJ-12&$skiptoken=" + KEY,
        "mkdir -p build && mysql -u root -p shop",
        "ssh://git@example.com/a.git",
    ],
)
def test_code_and_prose_stay(line):
    assert text(line) == line


@pytest.mark.parametrize(
    "form",
    [
        "password = §",
        "DB_PASSWORD=§",
        "  password: §",
        "failed: password=§, user=ada",
        'connect("host=db password=§")',
        "connect(password='§').ping()",
    ],
)
def test_a_password_of_plain_letters_still_goes(form):
    assert text(form.replace("§", "swordfish")) == form.replace("§", R)


@pytest.mark.parametrize("password", ["my-secret-pw", "pass[1]x9", "p@ss(word)1", "summer.rain"])
def test_a_password_that_resembles_code_still_goes(password):
    assert text(f"PASSWORD={password}") == f"PASSWORD={R}"


def test_a_known_word_stays_where_it_is_a_name():
    code = 'password = "§"\ndef swordfish(): return sea.swordfish\nprint("it is §")\n'
    assert text(code.replace("§", "swordfish")) == code.replace("§", R)


def test_in_the_standard_library_only_literals_go():
    files = [path for path in source.library() if path.stat().st_size < 120_000]
    telling = [path for path in files if b"passw" in path.read_bytes()]
    sample = random.Random(1).sample(telling, min(len(telling), 30))
    outcomes = {path.name: source.outcome(path) for path in sample}
    assert {name: damage for name, (_, damage) in outcomes.items() if damage} == {}
    assert {"unchanged", "only literals or comments changed"} <= {o for o, _ in outcomes.values()}
