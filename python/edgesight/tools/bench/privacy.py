"""Keeps folders, addresses, and the names of the user and the host out of results."""

from __future__ import annotations

import getpass
import platform
import re
from contextlib import suppress

_ADDRESS = re.compile(r"\w+://\S+")
_FOLDERS = re.compile(r"(?<!\w)(?:[A-Za-z]:)?[\\/]+(?:[^\\/\n:]*[^\s\\/:][\\/]+)+")


def scrub(text: str) -> str:
    text = _FOLDERS.sub("", _ADDRESS.sub("[address]", text))
    names = {platform.node(): "[host]", platform.node().partition(".")[0]: "[host]"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "[user]"
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", names[name], text)
    return text
