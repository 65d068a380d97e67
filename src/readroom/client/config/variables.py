"""Expand variable references such as `${VAR}`, in each syntax that clients' config files use."""

import os
import re
from collections.abc import Mapping

from readroom.core.errors import SetupError
from readroom.core.humanize import one_line

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_VARIABLE = re.compile(
    rf"\$\{{(?:env:)?(?P<name>{_NAME}|/)(?::-(?P<default>[^}}]*))?\}}"
    rf"|\{{env:(?P<opencode>{_NAME})\}}"
    rf"|\$\{{\{{ *secrets\.(?P<continue>{_NAME}) *\}}\}}"
    r"|\$\{(?P<asked>(?:input|command|config):[^}]*)\}"
)


def from_environment(name: str) -> str:
    if name not in os.environ:
        raise SetupError(f"The environment variable {one_line(name)} is not set. Set it first.")
    return os.environ[name]


def expand(text: str, given: Mapping[str, str] | None = None) -> str:
    """Replace each variable in the text, once, from `given` or else from the environment."""

    def value(found: re.Match[str]) -> str:
        if found["asked"]:
            raise SetupError(
                f"Only its editor can fill in ${{{one_line(found['asked'])}}}. "
                "Use ${env:NAME} there."
            )
        name = found["name"] or found["opencode"] or found["continue"]
        if given and name in given:
            return given[name]
        if found["default"] is not None:
            return os.environ.get(name) or found["default"]
        return from_environment(name)

    return _VARIABLE.sub(value, text)
