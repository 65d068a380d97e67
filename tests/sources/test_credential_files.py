"""Credentials, and what the system or readroom keeps to itself, are hidden."""

import bz2
import gzip
import os
import stat
import sys

import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import pkcs12
from harness import make, run
from routes import every_route, served

CREDENTIALS = """
secrets/db_password.txt secrets/postgres secrets/prod/db.json credentials/prod.xlsx k8s/secret.yaml
db-secret.yml secrets.prod.yaml credentials.csv admin_accessKeys.csv rootkey.csv
client_secret_1.json token.json token.pickle kubeconfig prod.kubeconfig admin.conf k3s.yaml
wg0.conf office.ovpn
app-firebase-adminsdk-a1.json application_default_credentials.json accessTokens.json gcp-key.json
msal_token_cache.bin azureauth.json service_principal_entries.json a.publishsettings auth.json
dockerconfig.json _netrc pgpass.conf rclone.conf logins.json key4.db cookies.txt passwords.txt
bitwarden_export_2026.json lastpass.csv 1PasswordExport-A.csv a.1pux a.kdb a.opvault a.psafe3
release.keystore a.jceks a.bks a.snk a.p8 a.pk8 a.tblk a.nmconnection api_key.txt creds.yml
github-recovery-codes.txt パスワード.csv 社内パスワード一覧.xlsx 認証情報.txt 秘密鍵.txt ｱｸｾｽｷｰ.csv
"""
ORDINARY = """
secrets.py tokens.md docs/secrets/index.md docs/secrets/flow.png src/credentials/aws.go tokens.json
src/credentials/Makefile src/credentials/package.json design-tokens.json token.go password.html
reset_password.txt password-policy.txt locales/password.json kubeconfig.go kubeconfig.md secret.rs
secrets.schema.json パスワード変更手順.md keys.json monkey.txt tokenizer.json config.json id_rsa.pub
"""


def test_credential_names_are_hidden_and_code_and_docs_are_not(serve, docs):
    names = [*CREDENTIALS.split(), "Chrome Passwords.csv", "Login Data", *ORDINARY.split()]
    # Each in its own folder, so that no other name draws attention to it.
    client = serve(make(docs, {f"{n}/{name}": "" for n, name in enumerate(names)}))
    assert {name.partition("/")[2] for name in served(client)} == set(ORDINARY.split())


def test_an_include_that_names_a_folder_of_secrets_lifts_its_rule(serve, docs):
    make(docs, {"secrets/a.json": ""})
    assert served(serve(docs, "--include", "*.json")) == set()
    assert served(serve(docs, "--include", "secrets/**")) == {"secrets/a.json"}


def armoured(label):
    return f"-----BEGIN {label}-----\n\nbWFya2Vy\n-----END {label}-----\n".encode()


def private_keys():
    plain, locked = s.NoEncryption(), s.BestAvailableEncryption(b"made up")
    for key in rsa.generate_private_key(65537, 1024), ec.generate_private_key(ec.SECP256R1()):
        for encoding in s.Encoding.PEM, s.Encoding.DER:
            yield key.private_bytes(encoding, s.PrivateFormat.TraditionalOpenSSL, plain)
            yield key.private_bytes(encoding, s.PrivateFormat.PKCS8, plain)
            yield key.private_bytes(encoding, s.PrivateFormat.PKCS8, locked)
    yield pkcs12.serialize_key_and_certificates(b"a", key, None, None, locked)
    key = ed25519.Ed25519PrivateKey.generate()
    yield (text := key.private_bytes(s.Encoding.PEM, s.PrivateFormat.OpenSSH, plain))
    yield from (text.decode().encode(codec) for codec in ("utf-16", "utf-16-be", "utf-8-sig"))
    yield from (gzip.compress(text), bz2.compress(text), armoured("CERTIFICATE") + text)
    yield b"Bag Attributes\r\n    localKeyID: 01\r\nKey Attributes: <No Attributes>\r\n" + text
    yield armoured("PGP PRIVATE KEY BLOCK")
    yield b"PuTTY-User-Key-" + b"File-3: ssh-ed25519\n"
    yield b"# created: 2026\n# public key: age1\nAGE-SECRET-" + b"KEY-1MARKER\n"


def test_a_private_key_looks_missing_under_any_name(serve, docs):
    keys = {f"deploy{n}": key for n, key in enumerate(private_keys())}
    others = {"README": b"Example:\n" + keys["deploy0"], "a.asc": armoured("PGP PUBLIC KEY BLOCK")}
    client = serve(make(docs, others))
    without = every_route(client, ["deploy0", "deploy3"])
    make(docs, keys)
    assert served(client) == set(others)
    assert every_route(client, ["deploy0", "deploy3"]) == without
    assert served(serve(docs, "--include", "deploy0")) == {*others, "deploy0"}


@pytest.mark.skipif(sys.platform not in ("win32", "darwin"), reason="needs a hidden attribute")
def test_what_the_system_marks_hidden_is_hidden_until_included(serve, docs):
    make(docs, dict.fromkeys(["AppData/a.txt", "b.txt", "c.txt"], "marker"))
    for path in docs, docs / "AppData", docs / "b.txt":
        if sys.platform == "win32":
            import ctypes

            assert ctypes.windll.kernel32.SetFileAttributesW(str(path), stat.FILE_ATTRIBUTE_HIDDEN)
        else:
            os.chflags(path, stat.UF_HIDDEN)
    client = serve(docs)
    assert served(client) == {"c.txt"}
    for name in "AppData/a.txt", "b.txt":
        assert client.tool("read_resource", uri="room://docs/" + name).is_error
    assert served(serve(docs, "--include", "AppData/**")) == {"AppData/a.txt", "c.txt"}


@pytest.mark.skipif(sys.platform != "linux", reason="sets the folders through XDG variables")
def test_no_include_or_link_serves_readrooms_own_files(docs, tmp_path, monkeypatch):
    from readroom.client.http.oauth import _store
    from readroom.install.backup import _back_up

    make(docs, {"moved/a": "", "c/derived/a": "", "other/derived/a": "", "other/backups/a": ""})
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/derived").symlink_to(docs / "moved")
    (docs / "link").symlink_to("moved")
    monkeypatch.setenv("READROOM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(docs / "c"))
    monkeypatch.setenv("XDG_STATE_HOME", str(docs / "s"))
    _store()
    make(next(docs.glob("c/readroom/*")), {"a": ""})
    _back_up(tmp_path / "mcp.json", b"{}")
    listed = run("ls", docs, "--include", "{*,moved/**,**/backups/**}").stdout.split()
    files = {word.removeprefix("room://docs/") for word in listed if "room://docs/" in word}
    assert files == {"c/derived/a", "other/derived/a", "other/backups/a", "{+path}"}
