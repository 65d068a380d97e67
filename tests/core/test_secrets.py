"""The rules for secrets. In each case, «» marks exactly what must be found."""

import base64
import random
import re

import pytest

from readroom.core import secrets

RANDOM = "q7Zr2LmX9vKd4TbW8nYc3HsF6gJp5AeU1oRi"
LINES = [base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in range(200)]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
PREFIXES = ("ghp_", "github_pat_", "glpat-", "xoxb-1", "AIza", "sk-ant-", "sk_live_", "npm_", "hf_")


def key(gap, lines=3):
    return f"{BEGIN}{gap}«{gap.join([*LINES[:lines], 'Ab=='])}»{gap}{END}"


def wrapped(text):
    return base64.b64encode(re.sub("[«»]", "", text).encode()).decode()


CASES = {
    "a.txt": [
        *map(key, ("\n", "\r\n", "\n    ", "\\n", "\\\\n", "<br>", " ", '\\n" +\n  "')),
        key("\n", 200),
        f"{BEGIN}\n«{LINES[0]}\n{LINES[1]}»\n\nThe next paragraph.",
        f"{BEGIN}\n...\n{END}",
        f"Private-Lines: 2\n«{LINES[0]}\n{LINES[1]}»\nPrivate-MAC: 00",
        *(f"blob: «{wrapped(pad + key(chr(10)))}»\nnext: 1" for pad in ("", "a", "ab")),
        f"-----BEGIN PUBLIC KEY-----\n{LINES[0]}\n-----END PUBLIC KEY-----",
        *(f"got «{prefix}{RANDOM}», then" for prefix in PREFIXES),
        f"id «AKIA{RANDOM[:16].upper()}» «eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}».",
        "https://hooks.slack" + f".com/services/«T01/B02/{RANDOM}»",
        "postgres://me:«p@ssw0rd»@db:5432/a redis://:«hunter2»@cache me:«pw1»@tcp(db)/a",
        "http://host:8080/a@b ssh://git@host/a db://me:${PW}@host",
        "Server=a;User Id=sa;Password=«two words»;Encrypt=true",
        "Driver={x};Uid=sa;Pwd=«{a;b}}c}»;",
        f"AccountName=a;AccountKey=«{RANDOM}==»;EndpointSuffix=b",
        "host=a password=«swordfish» dbname=b",
        "jdbc:mysql://a/b?user=me&password=«swordfish»&ssl=1",
        f"GET /a?access_token=«abcdef»&sig=«{RANDOM}%3D»&page=2 HTTP/1.1",
        "Authorization: Basic «dXNlcjpwdw==»",
        "Authorization: Bearer «swordfish»\nAccept: */*",
        "curl -H 'Authorization: Bearer «abc123»' -H \"X-Api-Key: «abcdef»\" -u me:«pw» http://a",
        "Cookie: a=«b1x»; sid=«c2y»\nSet-Cookie: sid=«c2y»; Path=/; HttpOnly",
        "run --password=«swordfish» --token «abc123» --api-key '«a b»' --password-file a",
        "mysql -u root -p«swordfish» db\nmysql -p db\nmkdir -p a",
        "CREATE USER a IDENTIFIED BY '«it''s»'; ALTER ROLE a WITH PASSWORD '«swordfish»';",
        "| password | «hunter2» |\n| Password | Description |\npassword,«swordfish»",
        "Password: «hunter2» is the one for the database\n12:00 failed, password: «swordfish»",
        "| OPENAI_API_KEY | OpenAI |\n| DB_PASSWORD | Database login |\n| DB_PASS | «Swordfish» |",
        "$password = ConvertTo-SecureString '«swordfish»' -AsPlainText\n$token = Read-Host",
        "machine a login me password «hunter2»",
        "The password is «hunter2». The password is stored elsewhere.",
        "password: The password of the user.\nInvalid token: expected a name",
        "Use the --password option to sign in.",
        "connect(password=password, token=self.token)\npassword = get_password()",
        "--- PASS: TestLogin\nPWD=/home/me\nAuthorization: Bearer <token>",
    ],
    "a.yaml": [
        "password: «hunter2»\nPOSTGRES_PASSWORD: «postgres»\ndb_password: «password»",
        "password: «correct horse bättery» # why\r\nb: 1",
        "secret: '«it''s»'\napi_key: \"«a\\\"b»\"",
        "a:\n  password: |\n    «one\n    two»\n  b: 1",
        '- DB_PASSWORD=«a b;c»\n- "DB_PASS=«swordfish»"',
        "- name: DB_PASSWORD\n  value: «swordfish»\n- name: LEVEL\n  value: debug",
        "data:\n  a: «YWJj»\nkind: Secret\nstringData:\n  b: «c d»\n---\ndata:\n  a: b",
        f"api_keys:\n  - «{RANDOM}»\nkey: «{RANDOM}»\nkey: name",
        "password: ${DB_PASSWORD}\ntoken: ${T:-«swordfish»}\nsecret: !Ref Other",
        "password: {type: string}\npassword:\n  type: string\ntoken: ${{ secrets.T }}",
        "- value: «swordfish»\n  name: DB_PASSWORD\n- value: a\n  name: B",
        "password: «the rain in spain»\nsecret: «Top-Secret!»\npassword: «パスワード123»",
        "max_tokens: 4096\ntoken_type: bearer\nprimary_key: id\nsort_key: name",
        f"password_min_length: 12\nprivate_key: /etc/ssl/a.pem\npublic_key: {RANDOM}",
    ],
    "a.json": [
        '{"password":"«a\\"b\\\\»","user":"me","ClientSecret": "«swordfish»"}',
        r'{"log":"{\"password\":\"«a\\\"b»\",\"a\":1}"}',
        '{"name": "Authorization", "value": "Bearer «swordfish»"}',
        '{"Db": "Server=a;Password=«swordfish»", "args": ["--password", "«swordfish»"]}',
        r'{"text": ["DB_PASSWORD=«swordfish»\n", "token: «abc123»\n"]}',
        '{"kind":"Secret","data":{"a":"«YWJj»"},"type":"Opaque"}',
        '{"password": "Password", "new_password": "新しいパスワード", "token": null}',
        f'{{"integrity": "sha512-{LINES[0]}", "js-tokens": "^4.0.0"}}',
    ],
    "a.ini": ["password = «a b»\ndb.password=«swordfish»\nrequirepass «swordfish»"],
    "a.xml": [
        "<password>«a b»</password><Secret><![CDATA[«a<b»]]></Secret>",
        '<add value="«swordfish»" key="Password"/><add value="a" key="b"/><add key="Token"/>',
        '<add key="ApiKey" value="«swordfish»"/><a password="«swordfish»" b="c"/>',
        "<name>db.password</name>\n<value>«swordfish»</value>",
    ],
    "Dockerfile": ["ENV DB_PASSWORD «swordfish»\nENV API_TOKEN=«swordfish» A=b\nARG TOKEN"],
    "a.sh": ["export PGPASSWORD=«swordfish»\nTOKEN=$(cat a)\nPGPASSWORD=«swordfish» psql"],
    "a.tf": ['password = "«a b»"\nsecret = var.a\nvariable "password" {\n default = "«a b»"\n}'],
    "a.py": [
        'SECRET_KEY = "«swordfish»"\npassword: str = "«swordfish»"',
        'os.getenv("DB_PASSWORD", "«swordfish»"), os.environ.get("API_KEY") or "«swordfish»"',
        'config["password"] = b"«swordfish»"; connect("host=a password=«swordfish»")',
        'password = other\npassword = input("Password: ") + "a"\ndef f(password: str): ...',
        'fields = ("password", "email")\nACCESS_TOKEN = "access_token"\ntoken = "name"',
    ],
    "a.log": [
        "2026-01-01 INFO login user=me password=«swordfish» took=3ms",
        "2026-01-01 DEBUG {'user': 'me', 'password': '«swordfish»'}",
        "2026-01-01 DEBUG Config(user=me, password=«swordfish», port=1)",
        "2026-01-01 DEBUG headers: Authorization: Basic «dXNlcjpwdw==» Accept: a",
        "> Cookie: sid=«abc123»\n< x-auth-token: «abc123»\nbody: a=b&client_secret=«swordfish»",
        "\x1b[32mpassword=«swordfish»\x1b[0m token_count=3 key=user:1",
        'msg="retry" password="«cut off\u3042»\nnext',
    ],
    "a.md": [
        "password: «mysecretpassword»\nPASSWORD=«a.b»\nServer=a;Password=«password»;",
        "apiKey: process.env.KEY as string,\npassword = db_password\nAPI_KEY=sk-...",
        "build --secret id=a,src=b \\\n  --password «swordfish» \\\n`Authorization: Bearer <a>`.",
        "- **Password**: `«hunter2»`\n- **API key:** «abc123def»\n- DB password: «swordfish»",
        "```\nexport API_KEY=your-api-key\nexport DB_PASSWORD=«Tr0ub4dor&3»\n```",
        "| db | `password=«swordfish»` | a |\n| API key | `«abc123»` |",
        "password: «Tr0ub4dor.Horse»\nDB_PASSWORD=«swordfish»",
        "password = «correct horse»\ntoken = config.token\npassword: Optional[str] = None",
        'def f(password=None):\nconst token = a.get("b");\nPassword: <input>',
    ],
    "a.toml": [
        'password = """\n«one\ntwo»\n"""\ndb = { password = "«swordfish»", a = 1 }',
        "password = '«a\\b»'\nb = 'c'\nsecret = \"«$ecret1»\"",
    ],
    "a.properties": ["db.password=«a #b»\nb.password=«[abc1»\nc.password:«swordfish»"],
    "b.yml": [
        "password:\n  «swordfish»\ndb: {password: «swordfish», a: b}\npassword: «12345»",
        "command: redis-server --requirepass «swordfish» --port 1\npassword: &a «swordfish»",
        "args:\n  - --password\n  - «swordfish»\n  - --token=«abc123»",
        "secretName: db\nsecretKeyRef:\n  key: password\nexistingSecret: db-auth\npassword: *db",
    ],
    "a.java": ['String PASSWORD = "«swordfish»"; a.put("password", "«swordfish»");'],
    "a.php": ["define('DB_PASSWORD', '«swordfish»'); $a = ['password' => '«swordfish»'];"],
    "a.rs": ['const API_KEY: &str = "«swordfish»";\nlet token = Token::new();'],
    "a.ts": ['a = process.env.API_KEY ?? "«swordfish»"; b.setPassword("«swordfish»")'],
    "a.go": ['password := "«swordfish»"\nPassword: cfg.Password,'],
}


def check(marked, name, encoding="utf-8"):
    data, got, at = re.sub("[«»]", "", marked).encode(encoding), "", 0
    for start, end in secrets.find(data, name):
        got += f"{data[at:start].decode(encoding)}«{data[start:end].decode(encoding)}»"
        at = end
    assert got + data[at:].decode(encoding) == marked


@pytest.mark.parametrize(
    ("name", "marked"),
    [pytest.param(name, one, id=name) for name, cases in CASES.items() for one in cases],
)
def test_the_whole_value_is_found_and_nothing_else(name, marked):
    check(marked, name)


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "euc_jp"])
@pytest.mark.parametrize(
    "marked",
    [
        "パスワード：«hunter2»\n管理者パスワード: «ひみつ123»",
        "初期パスワード：\u3000«swordfish»（要変更）",
        "パスワードは「«hunter2»」です。",
        "| パスワード | «hunter2» |",
        "パスワード：8文字以上\nパスワードを入力してください",
    ],
)
def test_japanese_labels_count_in_each_encoding(marked, encoding):
    check(marked, "a.txt", encoding)


def test_a_column_is_judged_by_its_header():
    secret = ["Password", "Secret access key", "api_key", "clientSecret", "パスワード"]
    plain = ["key", "max_tokens", "token_type", "primary_key", "password_changed_at", "bypass", ""]
    assert list(filter(secrets.is_secret_name, secret + plain)) == secret


def test_a_message_keeps_all_but_its_secrets():
    assert secrets.redact("接続 db://me:pw1@a password=b2c") == (
        "接続 db://me:[hidden]@a password=[hidden]"
    )


def test_a_window_with_enough_context_gives_the_same_spans():
    chance = random.Random(0)
    cases = [re.sub("[«»]", "", one) for some in CASES.values() for one in some]
    for name in ("a.txt", "a.yaml", "a.py"):
        data = "\n".join(chance.choices(cases, k=500)).encode()
        spans = secrets.find(data, name)
        for start, end in chance.sample(spans, 10):
            first = max(0, start - secrets.REACH)
            window = data[first : end + secrets.REACH]
            assert (start - first, end - first) in secrets.find(window, name)
