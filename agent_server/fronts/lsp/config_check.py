"""What is wrong in a config file as it is typed, as the real loader sees it."""

import re
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types as lsp

from agent_server.config import acl
from agent_server.config.layer import Layer
from agent_server.errors import BadConfig
from agent_server.fronts.lsp.client import plain
from agent_server.fronts.lsp.documents import Document
from agent_server.fronts.lsp.findings import SOURCE
from agent_server.policy.rules import parse_rule
from agent_server.workspace.text import BOM

_MOST_PROBLEMS = 200
_NAME = Path("config.acl")
_PLACED = re.compile(rf"{_NAME}:(\d+):(?:(\d+):| (.*?):) (.*)", re.DOTALL)
_ERROR, _WARNING = lsp.DiagnosticSeverity.Error, lsp.DiagnosticSeverity.Warning

_Problem = tuple[tuple[int, int], str, lsp.DiagnosticSeverity]


def problems(document: Document) -> list[lsp.Diagnostic]:
    return [
        lsp.Diagnostic(document.range(*span), plain(message), severity, source=SOURCE)
        for span, message, severity in _problems(document)
    ]


def _problems(document: Document) -> Iterator[_Problem]:
    if len(document.text.encode(errors="replace")) > acl.MAX_BYTES:
        yield (0, 0), f"The file is over the limit of {acl.MAX_BYTES >> 20} MiB.", _ERROR
        return
    # As reading the file would give it, but with every column where it was.
    source = re.sub(r"\r\n?", "\n", re.sub(f"^{BOM}", " ", document.text))
    try:
        layer = Layer(_NAME, draft=source)
    except BadConfig as error:
        yield *_place(document, str(error)), _ERROR
        return
    for warning in layer.warnings[:_MOST_PROBLEMS]:
        yield *_place(document, warning), _WARNING
    for rules in layer.values.get("permissions", {}).values():
        for rule in rules if isinstance(rules, list) else ():
            try:
                parse_rule(rule)
            except BadConfig as error:
                yield _span_of(document, acl.quote(rule), rule), str(error), _ERROR


def _place(document: Document, problem: str) -> tuple[tuple[int, int], str]:
    """From `file:line:column: text` or `file:line: setting: text`."""
    found = _PLACED.fullmatch(problem)
    assert found, "the loader names the place of every problem"
    line, column, name, message = int(found[1]) - 1, found[2], found[3], found[4]
    content, start = document.lines[line].rstrip("\r\n"), document.starts[line]
    if column:
        token = acl.TOKEN.match(content, int(column) - 1)
        first, beyond = token.span() if token else (len(content), len(content))
    elif named := re.search(rf"(?<!\w){re.escape(name)}(?!\w)", content):
        first, beyond = named.span()
    else:
        return document.line_span(line, line), message
    return (start + first, start + beyond), message


def _span_of(document: Document, *spellings: str) -> tuple[int, int]:
    for spelling in spellings:
        if (start := document.text.find(spelling)) >= 0:
            return start, start + len(spelling)
    return 0, 0
