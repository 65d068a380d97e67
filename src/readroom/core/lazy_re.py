"""Compile a regular expression when it is first used, as most runs use few of them."""

import re
from typing import Any, cast


class _Pattern:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(*self._arguments), name))
        return found


def compile[Text: (str, bytes)](pattern: Text, flags: int = 0) -> re.Pattern[Text]:
    return cast("re.Pattern[Text]", _Pattern(pattern, flags))
