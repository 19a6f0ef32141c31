"""The manual's pages, and the examples in them."""

import re
import shlex

from support import ROOT

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "models/*.md")
    for path in sorted(ROOT.glob(pattern))
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page, *languages):
    """Each block's language and text, in order."""
    return [block for block in FENCE.findall(PAGES[page]) if block[0] in languages]


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def table_rows(page, heading):
    """The rows of the first table under a heading, each as a dictionary by column."""
    section = PAGES[page].partition(f"# {heading}\n")[2]
    lines = re.search(r"(?m)(^\|.*\n)+", section)[0].splitlines()
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]
