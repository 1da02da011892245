"""The examples in a page of the docs."""

import re

from tests.support.servers import ROOT

_FENCED = re.compile(r"^( *)```(\S*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def page_text(page):
    """`page` is a path from the project's root."""
    return (ROOT / page).read_text(encoding="utf-8")


def code_blocks(page, *languages):
    """The text of the page's fenced blocks in these languages, or in any, in order."""
    return [
        re.sub(rf"(?m)^{indent}", "", code)
        for indent, language, code in _FENCED.findall(page_text(page))
        if language in languages or not languages
    ]


def prose(page):
    """The page without its fenced blocks."""
    return _FENCED.sub("", page_text(page))


def pointed_at(server, code):
    """The example, with a running server's addresses in place of the default ones."""
    ports = {"50051": "history", "50052": "cache"}
    return re.sub(r"(?:127\.0\.0\.1|localhost):(5005[12])", lambda at: server.addresses[ports[at[1]]], code)
