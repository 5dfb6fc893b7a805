"""What reviews have found. A finding follows its code, and goes when that code is changed."""

from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

from lsprotocol import types as lsp

from agent_server.fronts.lsp.client import plain
from agent_server.fronts.lsp.documents import Document

SOURCE = "a3s"
_NEARBY = (0, -1, 1, -2, 2, -3, 3)  # models miscount lines, but quote well
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "info": lsp.DiagnosticSeverity.Information,
}


class Finding(NamedTuple):
    line: Annotated[int, "Counted from 1"]
    quote: Annotated[str, "The code at fault, copied exactly from that one line"]
    severity: Literal["error", "warning", "info"]
    message: Annotated[str, "What goes wrong and how to fix it, in one or two sentences"]


class Review(NamedTuple):
    findings: list[Finding]


class _Mark(NamedTuple):
    start: int
    end: int
    finding: Finding


class Findings:
    """Those of one document."""

    def __init__(self, document: Document, review: Review) -> None:
        self._document = document
        self._marks = [_Mark(*_locate(document, each), each) for each in review.findings]

    def __len__(self) -> int:
        return len(self._marks)

    def follow(self, new: Document) -> None:
        changes = [*self._document.changes_to(new)] if self._marks else []
        self._marks = [moved for mark in self._marks for moved in self._move(mark, changes)]
        self._document = new

    def keep_outside(self, earlier: "Findings", first: int, last: int) -> None:
        """A review of some lines says nothing about the rest. Both must be of one version."""
        line_at = self._document.line_at
        self._marks += [m for m in earlier._marks if not first <= line_at(m.start) <= last]

    def remove(self, problems: list[lsp.Diagnostic]) -> None:
        messages = {problem.message for problem in problems if problem.source == SOURCE}
        self._marks = [mark for mark in self._marks if plain(mark.finding.message) not in messages]

    def diagnostics(self) -> list[lsp.Diagnostic]:
        return [
            lsp.Diagnostic(
                self._document.range(start, end),
                plain(finding.message) or "The review points here.",
                _SEVERITIES[finding.severity],
                source=SOURCE,
            )
            for start, end, finding in self._marks
        ]

    def _move(self, mark: _Mark, changes: list[tuple[int, int, str]]) -> Iterator[_Mark]:
        shift, old = 0, self._document
        for start, end, added in changes:
            if end <= mark.start:
                shift += len(added) - (end - start)
            elif start < mark.end:
                # Changes that lie far apart come as one, with the lines between them unchanged.
                line = old.line_at(mark.start)
                first, beyond = old.starts[line] - 1, old.starts[line + 1]  # with both line ends
                whole = old.text[first:beyond]
                if first < start or end < beyond or added.count(whole) != 1:
                    return
                shift += start + added.index(whole) - first
                break
        yield mark._replace(start=mark.start + shift, end=mark.end + shift)


def _locate(document: Document, finding: Finding) -> tuple[int, int]:
    quote = finding.quote.strip().partition("\n")[0].rstrip()
    named = max(0, min(finding.line - 1, document.line_at(len(document.text) - 1)))
    for line in (named + distance for distance in _NEARBY if quote):
        if 0 <= line < len(document.lines) and (column := document.lines[line].find(quote)) >= 0:
            start = document.starts[line] + column
            return start, start + len(quote)
    return document.line_span(named, named)
