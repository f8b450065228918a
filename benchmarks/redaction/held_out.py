"""A model-labelled set of secrets and ordinary values, each in a place where an agent meets it.

It is for measuring. Do not change a rule to suit a case here: put such a case in the tests.
A case is a template, in which § stands for the value, and the kind of value to draw.
"""

import base64
import random
import string
import uuid

_ALNUM = string.ascii_letters + string.digits
_WORDS = [
    "amber",
    "falcon",
    "river",
    "maple",
    "orbit",
    "velvet",
    "harbor",
    "cactus",
    "ember",
    "willow",
    "quartz",
    "meadow",
]


def _of(alphabet: str, size: int):
    return lambda chance: "".join(chance.choices(alphabet, k=size))


def _after(prefix: str, draw):
    return lambda chance: prefix + draw(chance)


def _hex(size: int):
    return _of("0123456789abcdef", size)


def _alnum(size: int):
    return _of(_ALNUM, size)


def _base64(size: int):
    return lambda chance: base64.b64encode(chance.randbytes(size)).decode()


def _urlsafe(size: int):
    return lambda chance: base64.urlsafe_b64encode(chance.randbytes(size)).decode().rstrip("=")


def _uuid(chance: random.Random) -> str:
    return str(uuid.UUID(bytes=chance.randbytes(16), version=4))


def _chosen(chance: random.Random) -> str:
    return f"{chance.choice(_WORDS).title()}{chance.randrange(10, 2030)}{chance.choice('!#_')}x"


def _letters(chance: random.Random) -> str:
    return "".join(chance.sample(_WORDS, 2))


def _phrase(chance: random.Random) -> str:
    return " ".join(chance.sample(_WORDS, 12))


def _one_of(*values: str):
    return lambda chance: chance.choice(values)


SECRETS = {
    "fields": [
        ('{"db": {"host": "pg.internal", "user": "app", "password": "§"}}', _chosen),
        ('{"webhookSigningSecret": "§", "active": true}', _hex(64)),
        ('{"MISTRAL_KEY": "§"}', _alnum(32)),
        ('{"cohere_key_backup": "§"}', _alnum(40)),
        ('{"invite": {"email": "kim@example.com", "token": "§"}}', _urlsafe(24)),
        ('{"unsubscribe_token": "§"}', _uuid),
        ('{"mfa": {"otp_secret": "§"}}', _of("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 32)),
        ('{"wallet": {"mnemonic": "§"}}', _phrase),
        ('{"hmacKey": "§"}', _base64(32)),
        ('{"imap_pass": "§"}', _chosen),
        ('{"ldap_bind_pass": "§"}', _letters),
        ('{"Credentials": {"SessionToken": "§"}}', _base64(120)),
        ('{"csrf": "§"}', _urlsafe(32)),
        ('{"X-Portkey-Virtual-Key": "§"}', _alnum(24)),
        ('{"auths": {"registry.example.com": {"auth": "§"}}}', _base64(27)),
        ('{"connectionString": "Endpoint=sb://a.example.com/;SharedAccessKey=§"}', _base64(32)),
        ('{"license": {"license_key": "§"}}', _hex(32)),
        ('{"pin": "§"}', _of(string.digits, 6)),
        ('{"device_code": "§", "interval": 5}', _urlsafe(30)),
        ('{"id_token": "§", "expires_in": 3600}', _urlsafe(48)),
        ('{"env": [{"name": "QUEUE_AUTH", "value": "§"}]}', _alnum(28)),
        ('{"keys": ["§"]}', _hex(40)),
    ],
    "files": [
        ("DEBUG=false\nSTORAGE_ACCOUNT_KEY=§\nPORT=8080\n", _base64(64)),
        ("POSTGRES_PASSWORD=§\nPOSTGRES_DB=shop\n", _letters),
        ("[smtp]\nhost = mail.example.com\npassword = §\n", _chosen),
        ("[client]\nuser = root\npassword = §\n", _letters),
        ("[default]\naws_secret_access_key = §\nregion = eu-west-1\n", _base64(30)),
        ("redis:\n  host: cache\n  requirepass: §\n", _alnum(20)),
        ("requirepass §\nmaxmemory 2gb\n", _alnum(20)),
        ("spring.datasource.password=§\n", _chosen),
        ("//npm.example.com/:_authToken=§\n", _uuid),
        ("db.example.com:5432:shop:app:§\n", _alnum(18)),
        ('variable "token" {\n  default = "§"\n}\n', _alnum(36)),
        ("kind: Secret\ndata:\n  tls.key: §\n", _base64(90)),
        ("kind: Secret\ndata:\n  database-url: §\n", _base64(45)),
        ("<server><username>ci</username><password>§</password></server>", _chosen),
        ("machine git.example.com\n  login ci\n  password §\n", _alnum(20)),
        ("FROM python\nENV SERVICE_KEY §\n", _hex(32)),
        ("[Interface]\nPrivateKey = §\n", _base64(32)),
        ("environment:\n  - RABBITMQ_DEFAULT_PASS=§\n", _chosen),
    ],
    "source code": [
        ('client = Client(region="eu", token="§")\n', _alnum(40)),
        ('const stripeWebhookKey = "§";\n', _hex(48)),
        ('private static final String DB_PASSWORD = "§";\n', _letters),
        ('class Settings(BaseSettings):\n    signing_key: str | None = "§"\n', _urlsafe(32)),
        ('apiKey := "§"\n', _alnum(32)),
        ("define('AUTH_SALT', '§');\n", _alnum(48)),
        ('requests.get(url, auth=("admin", "§"))\n', _chosen),
        ('smtp.login("ops@example.com", "§")\n', _chosen),
        ('os.environ["SEARCH_TOKEN"] = "§"\n', _hex(32)),
        ("$config = ['secret' => '§'];\n", _alnum(24)),
    ],
    "commands and logs": [
        ("mysqldump -u backup -p§ shop > shop.sql", _alnum(14)),
        ("curl -s -u ci:§ https://ci.example.com/job/1", _hex(34)),
        ("PGPASSWORD=§ psql -h db -U app", _letters),
        ("kubectl create secret generic db --from-literal=password=§", _chosen),
        ("vault login §", _after("hv" + "s.", _alnum(90))),
        ("git clone https://oauth2:§@git.example.com/a/b.git", _alnum(20)),
        ("openssl enc -aes-256-cbc -pass pass:§ -in a.txt", _chosen),
        ('curl -H "X-Auth-Key: §" https://api.example.com', _hex(37)),
        ("INFO connecting to amqps://worker:§@mq.example.com/prod", _alnum(16)),
        ("GET /export?format=csv&auth_key=§ 200", _hex(32)),
        ("https://files.example.com/a.pdf?se=2030&amp;sig=§", _urlsafe(32)),
        ("level=debug msg=login user=kim password=§ ok=true", _letters),
        ("CREATE USER report IDENTIFIED BY '§';", _chosen),
    ],
    "prose": [
        ("The staging password is § if you need it.", _chosen),
        ("Here is my key: §. Why do I get a 401?", _alnum(32)),
        ("use § as the token for the upload", _hex(40)),
        ("My login is kim / §", _chosen),
        ("I pasted § into the form.", _after("sk-" + "or-v1-", _hex(64))),
        ("The bot uses §, which expired.", _after("xo" + "xb-1234567890-", _alnum(24))),
        ("It fails with §", _after("gl" + "rt-", _alnum(20))),
        ("Temporary password: §\nChange it when you log in.", _alnum(12)),
        ("Your verification code is §.", _of(string.digits, 6)),
    ],
}

ORDINARY = {
    "fields": [
        ('{"side": "buy", "base_token": "§"}', _one_of("USDC", "wstETH", "1INCH")),
        ('{"token_address": "§"}', _after("0x", _hex(40))),
        ('{"token_mint": "§"}', _alnum(44)),
        ('{"issue": {"key": "§"}}', _one_of("OPS-1432", "WEB2-77", "PLATFORM-10234")),
        ('{"Bucket": "reports", "Key": "exports/2031/§.csv"}', _uuid),
        ('{"key": "§", "value": 3}', _one_of("retry_limit", "ui.darkMode", "checkout-v2")),
        ('{"key": "session:§", "ttl": 60}', _hex(16)),
        ('{"items": [{"key": "§", "label": "Row"}]}', _uuid),
        ('{"translation_key": "§"}', _one_of("errors.card_declined", "nav.home")),
        ('{"seed": §, "temperature": 0.2}', _one_of("42", "20310506", "8675309123")),
        ('{"tournament": {"seed": "§"}}', _one_of("top", "No. 3")),
        ('{"qa": {"pass": "§"}}', _one_of("partial", "yes", "12/14")),
        ('{"boarding_pass": "§"}', _one_of("LH441-23C", "BA0117/14A")),
        ('{"auth": {"method": "§", "ttl": 900}}', _one_of("oidc", "client_credentials")),
        ('{"auth_provider": "§"}', _one_of("google-oauth2", "auth0", "saml")),
        ('{"authorization": "§", "amount": 1200}', _one_of("approved", "declined")),
        ('{"author": "§"}', _one_of("k.ito", "octo4cat99")),
        ('{"NextToken": "§"}', _base64(60)),
        ('{"scroll_token": "§"}', _urlsafe(30)),
        ('{"kms_key_id": "§"}', _uuid),
        ('{"ssh_public_key": "ssh-ed25519 §"}', _base64(51)),
        ('{"secret_name": "§"}', _one_of("prod/payments/db", "tls-cert-2031")),
        ('{"password_changed_at": "§"}', _one_of("2031-03-04T10:22:31Z")),
        ('{"token_type": "§", "token_budget": 4096}', _one_of("Bearer", "mac")),
        ('{"hotkey": "§"}', _one_of("Ctrl+Shift+F5", "Alt+1")),
        ('{"commit": "§"}', _hex(40)),
        ('{"request_id": "req_§"}', _alnum(24)),
        ('{"credentials": ["§"], "name": "Dr Osei"}', _one_of("MD", "PhD")),
        ('{"song": {"key": "§"}}', _one_of("F# minor", "Bb")),
        ('{"product": "biscuit", "cookie": "§"}', _one_of("oatmeal", "ginger snap")),
    ],
    "files": [
        ("password_min_length: §\n", _one_of("12", "128")),
        ("DB_PASSWORD=§\n", _one_of("${DB_PASSWORD}", "$VAULT_DB")),
        ("with:\n  token: §\n", _one_of("${{ secrets.DEPLOY_TOKEN }}")),
        ("cache:\n  key: §\n", _one_of("deps-v3-linux", "npm-node20-x64")),
        ("secretKeyRef:\n  name: db\n  key: §\n", _one_of("password", "connection-string")),
        ("volumes:\n  - secret: §\n", _one_of("ingress-tls", "registry")),
        ("ssl_certificate_key §;\n", _one_of("/etc/nginx/tls/site.key")),
        ("PasswordAuthentication §\n", _one_of("no", "yes")),
        ('integrity = "sha512-§"\n', _base64(64)),
        ("passwd: §\ngroup: files\n", _one_of("files", "compat")),
    ],
    "source code": [
        ("    password = §\n", _one_of('form["password"]', "getpass()", "body.password")),
        ("const secret = §;\n", _one_of("process.env.JWT_SECRET", "await loadSecret(name)")),
        ("def sign(payload: bytes, secret: §) -> str:\n", _one_of("bytes", "SecretStr")),
        ("    return Client(api_key=§, timeout=5)\n", _one_of("settings.key", "api_key")),
        ("\tpassword := §\n", _one_of('r.FormValue("password")', "cfg.DB.Pass")),
        ("interface Login { user: string; password: § }\n", _one_of("string", "Hashed")),
        ("  password: §,\n", _one_of("z.string().min(8)", "hashedPassword")),
        ("rows.sort(key=§)\n", _one_of("itemgetter(1)", "str.casefold")),
        ("UPDATE users SET password = § WHERE id = 7;", _one_of("$1", ":hash", "crypt(x, y)")),
        ('<input type="password" name="§">', _one_of("current", "new-password")),
        ('labels = {"password": "§"}\n', _one_of("Mot de passe", "Passwort")),
        ("    let token = §;\n", _one_of("lexer.next_token()?", "tokens[i + 1]")),
    ],
    "commands and logs": [
        ("mkdir -p §", _one_of("build/out2", "/srv/app")),
        ("docker run -p § mysql:8", _one_of("3306:3306")),
        ("mysql -u root -p §", _one_of("inventory", "shop2")),
        ("SyntaxError: Unexpected token: §", _one_of("ILLEGAL", "'}'", "0x7f")),
        ("KeyError: '§'", _one_of("user_42", "Q3revenue2031")),
        ("duplicate key: § already exists", _uuid),
        ("GET /search?key=§&page=2 200", _one_of("title", "created_at")),
        ("auth=§ user=kim took=12ms", _one_of("ok", "failed", "sso")),
        ("ssh git@§", _one_of("git.example.com")),
    ],
    "prose": [
        ("Reset your password: § and follow the steps.", _one_of("open Settings", "visit us")),
        ("The secret is § practice.", _one_of("daily", "deliberate")),
        ("The key is §.", _one_of("consistency", "Section 4b")),
        ("Her password is § and must be changed.", _one_of("weak", "compromised")),
        ("Top secret: § starts on Friday.", _one_of("rehearsal", "Phase2")),
        ("The bearer § may collect the parcel.", _one_of("thereof", "of this note")),
        ("Order § has shipped.", _after("ORD-", _alnum(12))),
        ("Use the sk-§ package.", _one_of("learn-compatible-wrapper", "image")),
    ],
}
