"""People's names. Those that look the same are the same, whichever keyboard gave them."""

from __future__ import annotations

import re
import unicodedata

from edgesight.core.errors import ArgumentError

_LONGEST = 1000

# Unicode's Default_Ignorable_Code_Point property, which `unicodedata` lacks.
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    r"\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


def checked_name(name: str) -> str:
    """The name as it is stored. Invisible characters stay, since some scripts spell with them."""
    if not isinstance(name, str):
        raise ArgumentError(f"a name is a string, not {type(name).__name__}")
    if not 0 < len(name := name.strip()) <= _LONGEST:
        raise ArgumentError(f"a name has 1 to {_LONGEST:,} characters, not {len(name):,}")
    if any(unicodedata.category(x) in ("Cc", "Cs") for x in name):
        raise ArgumentError(f"the name {name!r} has control characters, or is not valid text")
    return unicodedata.normalize("NFC", name)


def visible(name: str) -> str:
    """What names are compared by."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", name).strip())
