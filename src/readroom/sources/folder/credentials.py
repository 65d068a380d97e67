"""Recognise credential files: by the names that tools give them, and private keys by content."""

import re

from readroom.core import lazy_re
from readroom.core.source import MemoryBody
from readroom.formats.detect import compression_of

HEAD_BYTES = 16384  # Enough for a chain of certificates before the key.
FOLDERS = frozenset(("secret", "secrets", "credentials", "creds"))

_ENDINGS = (
    r"(?s:.*)\.(pem|key|p8|pk8|p12|pfx|ppk|snk|jks|jceks|bks|keystore|keytab|keychain(-db)?|keyring"
    r"|kdbx?|1pux|1pif|opvault|psafe3|ovpn|tblk|nmconnection|publishsettings|kubeconfig"
    r"|env|secret|tfvars(\.json)?|tfstate.*)"
)
_CONFIG = r"(jsonc?|json5|ya?ml|toml|ini|cfg|conf|config|properties|xml|plist)"
_LIST = r"(txt|csv|tsv|xlsx?)"
_WORDS = r"(?!.*(reset|forgot|change))(.*[-_. ])?"  # Not the template of a mail about a password.
# Case-folded. A word counts only with the ending of a data file, never that of code or a manual.
_NAMES = (
    _ENDINGS,
    r"id_(rsa|dsa|ecdsa|ed25519|xmss)(?!.*\.(pub|md|py)$)([^a-z0-9].*)?|ssh_host_\w+_key",
    rf"{_WORDS}(credentials?|creds|secrets?)(\.({_CONFIG}|{_LIST}))?",
    rf"(credentials|secrets?)\.(?!schema\.).*\.{_CONFIG}|credentials\.db",
    rf"{_WORDS}(passwords?|passwd|passphrase|token|(api|access|private)[-_ ]?keys?)(\.{_LIST})?",
    rf"{_WORDS}(passwords|(api|access|private)[-_]?keys?)\.{_CONFIG}",
    rf".*(パスワード|認証情報|秘密鍵|アクセスキー)(一覧|リスト|管理表?|台帳|帳)?\.{_LIST}",
    # AWS, Google Cloud, Firebase and Azure.
    r"rootkey\.csv|(client_secret|service[-_]?account|.*firebase-adminsdk).*\.json",
    r"((.*[-_])?(access|refresh|auth)[-_]?)?token\.(json|pickle)|(gcp|gcloud|sa)[-_]key\.json",
    r"access_?tokens\.(json|db)|msal_token_cache\.\w+|(azureauth|service_principal_entries)\.json",
    # Kubernetes, Docker, Composer, databases, web servers and WireGuard.
    rf"(.*[-_])?kubeconfig([-_][\w-]+)?(\.{_CONFIG})?|(super-)?admin\.conf|k3s\.yaml|wg\d+\.conf",
    r"(auth|docker-?config(json)?)\.json|dockercfg|_netrc|pgpass(\.conf)?|htpasswd|rclone\.conf",
    # Browsers, password managers and recovery codes.
    r"logins(-backup)?\.(json|csv)|key[34]\.db|cookies\.(txt|sqlite)|login data( for account)?",
    r"(bitwarden|1password|lastpass|keepass|dashlane|nordpass)(.*export.*)?\.(csv|json|xml)",
    r".*(recovery|backup)[-_ ]codes.*\.txt|1password emergency kit.*\.pdf|secring\.gpg",
)
# Each of those names holds one of these.
_HINTS = """
    .pem .p8 .pk8 .p12 .pfx .ppk .psafe .publish .snk .jks .jceks .bks .kdb .1p .opv .ovpn .tblk
    .nmc .env .tf id_ key cred secr pass token account firebase auth service_ kube admin k3s wg
    docker netrc rclone login cookies warden dashlane codes パスワード 認証情報 秘密鍵 アクセスキー
""".split()  # noqa: SIM905 - shorter than a line for each
_FILE = "(?s)" + "|".join(_NAMES)  # Compiled on first use, to keep the start quick.
_DATA = (
    r"(?!readme|license|(make|docker)file|cmakelists|requirements|package\.|tsconfig)"
    rf"([^.]*|.*\.({_CONFIG}|{_LIST}|pickle|dat|bin|b64))"
)
# What editors, compressors, Explorer, Finder and browsers add to a name.
_COPY_MARKS = lazy_re.compile(
    r"^copy of |(~|\.(bak|old|orig|gz|bz2|xz|zst)"
    r"|( - | の?|の)(copy|コピー)| \d+| ?\(\d+\))+(?=\.|$)"
)

_TEXT_KEY = lazy_re.compile(
    # Certificates, and the remarks of OpenSSL and age, may come first.
    rb"(?:[\s\xef\xbb\xbf\xfe\xff]|-----BEGIN (?![A-Z ]*PRIVATE)[^-]+-----[^-]+-----END [^-]+-----"
    rb"|(?:Bag Attr|Key Attr|localKeyID|friendlyName|subject=|issuer=|# created|# public key).*)*+"
    rb"(?:-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-)"
)
_SEQUENCE = rb"\x30(?:[\0-\x80]|\x81.|\x82..|\x83...)"
_BINARY_KEY = lazy_re.compile(
    _SEQUENCE + rb"\x02\x01(?:\0\x02[\x41\x81\x82]|\x01\x04[\x20\x30\x42]"  # PKCS #1, SEC 1
    rb"|[\0\x01\x03]" + _SEQUENCE + rb"\x06)"  # PKCS #8 and #12
    rb"|" + _SEQUENCE * 2 + rb"\x06.\x2a\x86\x48\x86\xf7\x0d\x01[\x05\x0c]"  # Encrypted PKCS #8
    rb"|(?:\x94.|\x95..|\xc5..?)[\x04-\x06]....[\x01\x11\x13\x16\x1b]"  # OpenPGP
    rb"|\xfe\xed\xfe\xed|\xce\xce\xce\xce|\x03\xd9\xa2\x9a",  # Java's keystores, KeePass
    re.DOTALL,
)


def has_credential_name(folded: str, is_folder: bool = False) -> bool:
    pattern = _ENDINGS if is_folder else _FILE
    return may_name_any(folded) and bool(re.fullmatch(pattern, _COPY_MARKS.sub("", folded)))


def may_name_any(joined: str) -> bool:
    """Return False if none of these joined, case-folded names can be a credential file's."""
    return any(hint in joined for hint in _HINTS)


def is_data(folded: str) -> bool:
    """Return whether a file in one of `FOLDERS` is named like data, as opposed to code or docs."""
    return bool(re.fullmatch(_DATA, _COPY_MARKS.sub("", folded)))


def is_private_key(head: bytes) -> bool:
    """Return whether a file's first bytes show a private key file, not a text that quotes a key."""
    if len(head) < HEAD_BYTES and (kind := compression_of(head[:16])):
        from readroom.formats.conversion import decompress

        head = decompress.head(MemoryBody(head), kind, HEAD_BYTES)
    return bool(_BINARY_KEY.match(head) or _TEXT_KEY.match(head.replace(b"\0", b"")))
