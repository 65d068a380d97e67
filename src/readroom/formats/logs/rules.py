"""Regexes for a log's timestamps, levels and variable parts. Each must work in Python and RE2."""

import re


def unnamed(regex: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(?:", regex)


MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "JST": 540}  # Minutes east of UTC.
AFTERNOON = "PM", "午後"
COLOUR = r"\x1b\[[0-9;]*m"

_YEAR, _DAY, _MONTH = r"(?P<y>\d{4})", r"(?P<d>\d\d?)", r"(?P<mo>\d\d?)"
_MONTH_NAMES = "|".join(MONTHS[at : at + 3] for at in range(0, 36, 3))
_NAMED, _WEEKDAY = f"(?P<mo>{_MONTH_NAMES})", "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
_ZONE = rf"(?: ?(?P<z>{'|'.join(ZONES)}|[+-](?:0\d|1[0-4])(?::?(?:00|30|45))?)\b)?"
_SECONDS = r"(?P<s>\d\d?)(?:[.,:](?P<f>\d+))?"
CLOCK = rf"(?P<h>\d\d?):(?P<mi>\d\d?)(?::{_SECONDS})?(?: ?(?P<p>[AP]M)\b)?{_ZONE}"
JAPANESE_CLOCK = (
    rf"(?P<p>午前|午後)? ?(?P<h>\d\d?)[:時](?P<mi>\d\d?)(?:[:分]{_SECONDS})?[分秒]?{_ZONE}"
)
JAPANESE_DATE = rf"{_YEAR}[-年/] ?{_MONTH}[-月/] ?{_DAY}日?"
_JAPANESE_WEEKDAY = "(?:[ 　]?[(（]?[月火水木金土日](?:曜日?)?[)）]?)?"

# Groups: year, month, day, hour, minute, AM or PM, zone, epoch seconds, second and its fraction.
GROUPS = "y", "mo", "d", "h", "mi", "p", "z", "e", "s", "f"
TIMES = {
    "year-month-day": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}(?:T|,? +|\t){CLOCK}",
    "Japanese": rf"{JAPANESE_DATE}{_JAPANESE_WEEKDAY}[ 　]*{JAPANESE_CLOCK}",
    "day month year": rf"{_WEEKDAY}{_DAY}[-/ ]{_NAMED}[-/ ]{_YEAR}[: ]{CLOCK}",
    "month day year": rf"{_NAMED} +{_DAY},? {_YEAR},? {CLOCK}",
    "ctime": rf"{_WEEKDAY}{_NAMED} +{_DAY} {CLOCK} {_YEAR}\b",
    "month/day/year": rf"{_MONTH}/{_DAY}/{_YEAR},? +{CLOCK}",
    "day/month/year": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR},? +{CLOCK}",
    "yy/mm/dd": rf"(?P<y>\d\d)[-/]{_MONTH}[-/]{_DAY} {CLOCK}",
    "yyyymmdd": rf"[IWEF]?{_YEAR}(?P<mo>\d\d)(?P<d>\d\d)[-T ]{CLOCK}",
    "yymmdd hhmmss": r"(?P<y>(?:20)?\d\d)(?P<mo>[01]\d)(?P<d>[0-3]\d)[-T_ ]"
    rf"(?P<h>[0-2]\d)(?P<mi>[0-5]\d)(?P<s>[0-5]\d){_ZONE}\b",
    "dotted": rf"{_YEAR}-{_MONTH}-{_DAY}-(?P<h>\d\d)\.(?P<mi>\d\d)\.{_SECONDS}",
    "epoch": r"(?P<e>1\d{9})(?P<f>\.\d+|(?:\d{3}){1,3})?\b",
    "syslog": rf"{_WEEKDAY}{_NAMED} +{_DAY} {CLOCK}",
    "glog": rf"[IWEF](?P<mo>\d\d)(?P<d>\d\d) {CLOCK}",
    "month-day": rf"{_MONTH}[-./月] ?{_DAY}日? {CLOCK}",
}

_SPELLINGS = {
    "FATAL": "CRITICAL CRIT EMERG EMERGENCY ALERT PANIC FTL F 60",
    "ERROR": "ERR SEVERE EROR E 50 5 エラー",
    "WARN": "WARNING WRN W 40 4 警告",
    "NOTICE": "",
    "INFO": "INFORMATION INF I 30 1 2 3 情報",
    "DEBUG": "DBG FINE D 20",
    "TRACE": "VERBOSE FINER FINEST TRC V 10",
}
# Worst first. Tens are pino's and bunyan's levels, and one digit starts an HTTP status.
LEVELS = {word: level for level, more in _SPELLINGS.items() for word in (level, *more.split())}
_WORD = "|".join(word for word in LEVELS if len(word) > 1 and not word.isdigit())

# What stands before the time: almost nothing, its key, or a few other fields.
AT_START = rf"(?:{COLOUR}|[\[(\"]|<\d+>(?:1 )?|(?:{_WORD})(?:{COLOUR}|[\]:| ])+|[DIWEF], ){{0,6}}"
_TIME_KEY = "(?i:@?timestamp|time|ts|@?t|datetime|date|asctime|time_local|time_iso8601|timeMillis)"
AFTER_KEY = rf"(?:\{{.*?\"{_TIME_KEY}\" ?: ?|(?:\w+=.*? )??{_TIME_KEY}[=:])[\"\[]?"
AFTER_FIELDS = r"[^\s#](?:.{0,120}?[\s\[(|,\"])??"

_LEVEL_KEY = r"(?i:level|lvl|severity|levelname|log[._]?level|@l)"
KEYED_LEVEL = rf"(?:\"{_LEVEL_KEY}\" ?: ?|(?:^|\s){_LEVEL_KEY}=)\"?([A-Za-z]+|\d0)\b\"?"
LEVEL_WORD = rf"(?:^|[\s\[|:(<,【]|\w\.)({_WORD})(?:$|[\s\]|:)>,】])"
STATUS = r"\" ([1-5])\d\d "
# Where a level may stand. A log uses the place that fits most of its entries. TIME is its time.
LEVEL_PLACES = (
    KEYED_LEVEL,
    r"^([IWEF])\d{4,8} [\d:.]+ +\d+ ",
    r"^TIME +(?:\d+ +\d+ )?([VDIWEF])[ /]",
    LEVEL_WORD,
    rf"^TIME[\]\s,|:-]*[\[<]?((?i:{_WORD}))[\]>:|\s]",
    rf"\[(?:\w+:)?((?i:{_WORD})) *\]",
    STATUS,
)
# In a log whose entries seldom have a level, it must open the message and be marked as one.
RARE_LEVEL = (
    rf"^TIME[\]\s]*(?:(?:\S+ )?\S+: +|\[\d+\] )?[\[<]?((?i:{_WORD}))(?:[\]>:]| [-|\[])"
    rf"|^TIME[\]\s]*(?:(?:\S+ )?\S+: +)?({_WORD}) "
)

# A pattern is made by replacements, in order. First those that find the message, once each.
type Step = tuple[str, str]
MESSAGE_KEY = r"(?:\"(?:msg|[mM]essage|event|log|@mt?)\" ?: ?|(?:^|\s)(?:msg|message)=)"
KEYED_MESSAGE: Step = rf"^.*?{MESSAGE_KEY}(?:\"((?:[^\"\\]|\\.)*)|(\S*)).*", r"\1\2"
# A line that is an entry even if few like it were seen. Quoted data seldom looks like this.
SURE_ENTRY = unnamed(
    rf"^{AT_START}(?:{'|'.join(TIMES[name] for name in TIMES if name != 'epoch')})"
    rf"|^{TIMES['epoch']}\W+(?:{_WORD})\b|^\S+ \S+ \S+ \[{TIMES['day month year']}"
    rf"|^{AFTER_KEY}.*(?:{KEYED_LEVEL}|{MESSAGE_KEY})|^\{{?{KEYED_LEVEL}"
)
REQUEST: Step = r"^.*?\"([A-Z]+ [^\s?\"]+).*", r"\1"
# A host or a thread. Without (?m), RE2 would skip its quick first pass.
SOURCE: Step = r"(?m)^(?:[\w.-]+ (\S+\[\d+\]: |kernel: )|\[[^\]]*\d.*?\][ -]+)", r"\1"
TRIM: Step = r"^(?:\[\]|[\s\]|:,)-])+", ""
MESSAGE_CHARACTERS = 400
# Then those for variable parts, everywhere.
_NUMBER = r"-?\b(?:[A-Za-z_]+[-.])*[A-Za-z_]*\d\w*(?:[-:/@+]+\w+|\.[a-z\d_]\w*)*"
VARIABLES: tuple[Step, ...] = (
    (r"(^|[\s=:(\[])(?:\"[^\"]*\"|'[^']*'|[A-Za-z]:\\\S*|~?\.{0,2}/[^\s,;)\]]+)", r"\1<*>"),
    (r"\b((?:user|username|host|hostname|rhost|id)=)[^\s,;]+", r"\1<*>"),
    (
        rf"「[^」]*」|{_NUMBER}|\b(?:[a-z]+://\S+|[\w.+-]+@[\w.-]+|[a-f]{{8,}}\b"
        rf"|(?:[a-z-]+\.)+(?:com|net|org|edu|gov|jp|local|internal)(?:\.[a-z][a-z])?\b"
        rf"|{_WEEKDAY}(?:{_MONTH_NAMES}) +\d+)",
        "<*>",
    ),
    (r"<\*>(?:[\s,.:/_-]*<\*>)*(?: (?:[KMGT]i?B|ms|sec)\b)?", "<*>"),
    (r"\s\s+", " "),
)
PATH_VARIABLES: tuple[Step, ...] = ((r"/[^/]*\d\d[^/]*|/\d\b", "/<*>"),)
