"""Find secrets by their format: private keys, service providers' tokens and URL credentials."""

from readroom.core.secrets import values
from readroom.core.secrets.patterns import regex
from readroom.core.secrets.values import Span

# Each kind's prefixes, and what follows them.
TOKENS = {
    "an AWS access key": ("A[KS]IA", r"[0-9A-Z]{16}\b"),
    "a GitHub token": ("gh[pousr]_|github_pat_", r"\w{20,}"),
    "a GitLab token": ("gl(?:pat|rt|dt|ptt)-", r"[\w-]{20,}(?:\.\w\w\.\w+)?"),
    "a Slack token": ("xox[a-z]-|xapp-", r"\d[\w-]{12,}"),
    "a Google API key": (r"AIza|GOCSPX-|ya29\.", r"[\w-]{24,}(?:\.[\w-]{20,})*"),
    "a signed token": ("eyJ", r"[\w-]{8,}+={0,2}\.[\w=-]*\.[\w-]{8,}(?:\.[\w-]{8,}){0,2}"),
    "an API key": (
        r"sk-|[sr]k_(?:live|test)_|whsec_|pypi-|dckr_pat_|do[opr]_v1_|shp(?:at|ss|ca)_|sq0(?:atp|csp)-"
        r"|xai-|pplx-|hv[sb]\.|gl(?:sa|c)_|sntry[su]_|lin_api_|sb_secret_|xkeysib-|tskey-|PMAK-|ATATT"
        r"|AGE-SECRET-KEY-",
        r"(?=[\w-]{0,80}(?:\d|[a-z][A-Z]|[A-Za-z]{20}))[\w+-]{20,}=*",
    ),
    "an access token": ("(?:npm|hf|gsk|r8|ntn|sbp)_|dapi", r"[A-Za-z\d]{30,}"),
    "a SendGrid key": (r"SG\.", r"[\w-]{16,}\.[\w-]{16,}"),
}
URL_PASSWORD = (
    r"(?::\\?/\\?/[^\s/:\"',]{0,128}:(?!\d+[/?#,'\\])|:thin:\w+/|:(?=[^\s:@/]{1,256}@(?:tcp|unix)\())"
    r"((?:(?!://)[^\s\"<>@]){1,256}+(?:@[^\s\"<>@/?,]{0,64}){0,4})@"
)
# Each kind's trigger, and a pattern that starts there and captures the secret.
URLS = {
    "a password in a URL": (
        r":\\?/\\?/[^\s/:@]*[:@]|:[^\s:@]+@(?:tcp|unix)\(|:thin:",
        rf"{URL_PASSWORD}|:\\?/\\?/(\w{{20,256}}):?@",
    ),
    "a webhook URL": (
        r"hooks\.(?:slack|zapier)\.com|/api/webhooks/|webhook\.office\.com|telegram\.org/bot",
        r"(?:hooks[\w.]+\\?/\w+\\?/|/api/webhooks/(?=\d)|webhook[\w.]+/\w+/|telegram\.org/bot)"
        r"([\w@:\\/-]{19,}[\w-])",
    ),
    "a bearer token": (r"[Bb]earer ", r"\w+ +(?=[\w.~+/-]{0,40}\d)([\w.~+/-]{15,}[\w-]=*)"),
}
KEY_BEGIN = r"BEGIN [A-Z0-9 ]*PRIVATE KEY|BEGIN OpenVPN Static|Private-Lines: "
KEY_END = r"END [A-Z0-9 ]*PRIVATE KEY"
KEY_IN_BASE64 = "UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW"  # "PRIVATE KEY" at each alignment.

_BASE64 = r"[A-Za-z\d+/=]"
_GAP = r"(?:\\+[nr]|<br ?/?>|[\s\"',+#>\\]){1,80}+"
_LINES = (
    rf"{_BASE64}+(?:(?:\\/|{_GAP}(?={_BASE64}{{20}})){_BASE64}*)*"
    rf"(?:(?<!=){_GAP}{_BASE64}++(?=[\r\n\"\\]|\Z))?"
)
# A token may directly follow an escape, a colour code or a Shift_JIS character.
_BOUNDARY = r"(?:(?<![A-Za-z\d])|(?<=\\[nrt]|[\d\[]m|[\x81-\xfc].)|(?<=%\w\w))"


def token(prefix: str, rest: str) -> str:
    return rf"{_BOUNDARY}((?:{prefix}){rest})"


def captured(pattern: str, text: str, at: int, _syntax: str) -> list[Span]:
    found = regex(pattern).match(text, at)
    return values.literal(text, found.span(found.lastindex or 0)) if found else []


def key_body(text: str, at: int, _syntax: str) -> list[Span]:
    """Return the span of the private key whose BEGIN line is at `at`, even with no END line."""
    start = rf"(?:(?<![\w+/\\])|(?<=\\[nr]))(?:{_BASE64}{{40}}|(?=[A-Za-z+/]*\d){_BASE64}{{16}})"
    first = regex(start).search(text, at, at + 400)
    end = regex(r"-{4,5} ?(?:END|(BEGIN))|Private-MAC").search(text, at)
    if not first or (end and end.start() < first.start()):
        return []
    if not end or end[1]:
        return [values.bare(text, first.start(), _LINES)]
    backwards = text[first.start() : end.start()][::-1]
    _, gap = values.bare(backwards, 0, r"(?:[nr]\\|>/? ?rb<|\+ |[^A-Za-z\d+/=])*")
    return [(first.start(), end.start() - gap)]


def key_tail(text: str, at: int, _syntax: str) -> list[Span]:
    """Return the span of the key data before an END line whose BEGIN line is not in `text`."""
    line = rf"{_BASE64}{{40,}}+"
    lines = rf"[^\w+/=]{{0,80}}+((?s:.){{0,120}}?{line}(?:\W{{1,80}}?{line})*+)"
    found = None if regex(KEY_BEGIN).search(text, 0, at) else regex(lines).match(text[:at][::-1])
    return [(at - found.end(1), at - found.start(1))] if found else []


def key_in_base64(text: str, at: int, _syntax: str) -> list[Span]:
    _, before = values.bare(text[:at][::-1], 0, r"[A-Za-z\d+/]*")
    return [(at - before, values.bare(text, at, _LINES)[1])]
