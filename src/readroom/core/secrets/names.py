"""Tell from the name of a setting whether its value is a secret."""

import functools
from typing import Literal

from readroom.core.secrets.patterns import japanese, regex

LABELS = japanese(
    "パスワード パスフレーズ 暗証番号 秘密鍵 シークレット トークン APIキー アクセスキー"
)
# The words that a secret's name has anywhere, at its end, and as its last word.
WORDS = "pass(?:word|wd|phrase|code)|secret|token|key|pwd|credentials?"
ENDINGS = "auth|authorization|cookie|signature|dsn"
ABBREVIATIONS = "pat|pw|sig"
TRIGGER = rf"(?i:{WORDS}|(?:{ENDINGS}|{ABBREVIATIONS}|pass|salt|sess(?:ion)?_?id)\d?\b)|{LABELS}"
# These match a name in snake case, with an underscore in front.
_WORD = (
    r"pass_?(?:word|wd|phrase|code)|secret|pwd|_(?:db|require|store|key)?pass|_(?:bind|root)?pw|token"
    r"|(?:api|access|secret|private|priv|account|master|encryption|signing|license|subscription"
    r"|auth|app|client|shared|hmac|jwt|admin|service_role)_?key"
)
_SUFFIX = r"(?:_(?:\d+|value|data|base|b_64|prod|production|dev|staging|test|confirmation))*"
_HARMLESS = (
    r"_(?:sort|partition|foreign|cache|public|pub|publishable|idempotency|object|s_3|row)_?key"
    r"|_(?:next|page|continuation|sync|cancel\w*|[be]os|pad|unk|sep|cls|mask|start|end)_?token"
    r"|^_(?:is|has|show|hide|forgot|existing|invalid|max|min|num)_|^_accesskey$"
    r"|_(?:id|name|file|path|dir|url|uri|type|length|count|ref|arn|env|field|label|header|version"
    r"|algorithm|hashers?|format|pattern|regex|prefix|ttl|timeout|at|fingerprint)$|tokeniz"
)


@functools.lru_cache(4096)
def certainty(name: str) -> Literal["sure", "maybe", "no"]:
    """Rate how likely a setting with this name is to contain a secret.

    "sure" means that any literal value is a secret, and "maybe" that only a random-looking value
    is.
    """
    parts = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+").findall(name)
    words = "_" + "_".join(parts).lower()
    if regex(r"sess(?:ion)?_?id$").search(words):
        return "maybe"
    if regex(_HARMLESS).search(words):
        return "no"
    if regex(rf"(?:{_WORD}|_authorization|_cookie|._pat){_SUFFIX}$").search(words):
        return "sure"
    if not name.isascii() and regex(rf"{LABELS}$").search(name):
        return "sure"
    maybe = rf"(?:{_WORD})s?(?:_|$)|(?:keys?|_auth|credentials?|_sig|signature|_salt){_SUFFIX}$"
    return "maybe" if regex(maybe).search(words) else "no"
