"""Errors for documents that cannot be read. Each message follows "Cannot read URI: "."""

from readroom.core import humanize, limits
from readroom.core.errors import Unreadable


def damaged(kind: str) -> Unreadable:
    return Unreadable(
        f"it is damaged, or is not in the {kind} format. Open it in its own program and save it "
        "again."
    )


def encrypted() -> Unreadable:
    return Unreadable("it is encrypted or password-protected. Save a copy without the protection.")


def picture_too_large() -> Unreadable:
    limit = humanize.size(limits.PICTURE_BYTES)
    return Unreadable(f"the picture is over the limit of {limit}. Open the document itself.")


def over(limit: str) -> Unreadable:
    return Unreadable(f"it is over the limit of {limit}. Split it into smaller files.")
