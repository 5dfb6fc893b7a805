"""Hold what a researcher claims against what its tools really returned."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from agent_server.errors import ToolError
from agent_server.facts.types import CallOpened, CallResult, Fact
from agent_server.session.tool import relative
from agent_server.web.addresses import parse_url

MOST_FINDINGS = 20
_SHORTEST_QUOTE, _LONGEST_QUOTE = 12, 1000
_LINK = re.compile(r"!?\[([^\[\]\n]{0,300})\]\((?:[^()\n]|\([^()\n]{0,200}\)){0,2000}\)")
_MARKUP = re.compile(r"(?m)^[ \t]{0,20}(?:[#>]{1,6}|[-+]) |[*`\\\u00ad\u200b]")
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")
_FETCHED = re.compile(r"(https?://\S+) \(HTTP [^\n]*\n\n(?:Title: ([^\n]*)\n)?")
_LINE_NUMBER = re.compile(r"(?m)^ *\d+\|")


class Finding(NamedTuple):
    claim: Annotated[str, "One sentence that the quote supports"]
    source: Annotated[str, "The URL that you fetched, or the path that you read"]
    quote: Annotated[str, "One unbroken passage of it, word for word: a sentence or two"]


class Source(NamedTuple):
    place: str  # the URL that answered, or a file's path
    title: str
    is_url: bool


class Evidence(NamedTuple):
    claim: str
    quote: str
    source: Source


class Checked(NamedTuple):
    evidence: list[Evidence]
    dropped: list[tuple[Finding, str]]  # with the reason
    failures: list[str]  # the calls that failed or were denied


def check(findings: Sequence[Finding], facts: Iterable[Fact], cwd: Path) -> Checked:
    """`facts` are the researcher's log. Snippets from a search do not count as read."""
    shelf, failures = _Shelf(cwd), []
    calls: dict[str, CallOpened] = {}
    for fact in facts:
        if isinstance(fact, CallOpened):
            calls[fact.id] = fact
        elif isinstance(fact, CallResult) and (call := calls.get(fact.id)):
            if fact.status == "ok":
                shelf.add(call, fact.output)
            elif call.name in ("web_fetch", "web_search", "read", "runtime"):
                why = "denied" if fact.status == "denied" else fact.output.partition("\n\n")[0]
                failures.append(f"{call.title[:200]}: {why[:300]}")
    checked = Checked([], [], failures)
    for number, finding in enumerate(findings[: 5 * MOST_FINDINGS]):
        found = shelf.source_of(finding) if number < MOST_FINDINGS else "there are too many"
        if isinstance(found, str):
            checked.dropped.append((finding, found))
        else:
            checked.evidence.append(Evidence(finding.claim[:1000], finding.quote, found))
    return checked


class _Shelf:
    """What was read, under each name by which it may be cited."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._read: dict[str, list[tuple[Source, str]]] = {}

    def add(self, call: CallOpened, output: str) -> None:
        if call.name == "web_fetch" and (heading := _FETCHED.match(output)):
            given, body = call.arguments.get("url"), output.partition("\n\n")[2]
            names = [heading[1], str(given)]
            earlier = self._read.get(self._key(heading[1]))  # a later part has no title
            source = earlier[0][0] if earlier else Source(heading[1], heading[2] or "", True)
        elif call.name == "read" and call.paths:
            given, body = call.arguments.get("file_path"), _LINE_NUMBER.sub("", output)
            names = [call.paths[0], str(given)]
            source = Source(relative(call.paths[0], self._cwd), "", False)
        elif call.name == "runtime":  # its output is JSON, whose escapes a quote may have lost
            names, body = [str(call.arguments.get("worker"))], output + output.replace("\\n", " ")
            source = Source(f"the A3S OS worker {names[0]}", "", False)
        else:
            return
        entry = source, _plain(body)
        for key in {self._key(name) for name in names}:
            self._read.setdefault(key, []).append(entry)

    def source_of(self, finding: Finding) -> Source | str:
        """Or why it has none."""
        if not (texts := self._read.get(self._key(finding.source))):
            return "that source was never read"
        quote = _plain(finding.quote[: 2 * _LONGEST_QUOTE])
        if len(quote) < _SHORTEST_QUOTE or len(finding.quote) > _LONGEST_QUOTE:
            return "the quote is too short or too long to count"
        # So that "safe to use" is not found in "unsafe to use", nor "5" in "0.5" or "50".
        before = r"(?<![a-z0-9])(?<!\d[.,])" * bool(re.match("[a-z0-9]", quote))
        after = r"(?![a-z0-9])(?![.,]\d)" * bool(re.match("[a-z0-9]", quote[-1]))
        whole = re.compile(before + re.escape(quote) + after)
        found = (source for source, text in texts if quote in text and whole.search(text))
        return next(found, "the quote is not in what was read there")

    def _key(self, name: str) -> str:
        name = name.strip()
        if not re.match("https?://", name, re.IGNORECASE):
            return str(self._cwd / re.sub(r":\d+(-\d+)?$", "", name))
        try:
            return str(parse_url(name).copy_with(fragment=None, userinfo=b"")).rstrip("/")
        except ToolError:
            return name


def _plain(text: str) -> str:
    """Without what a faithful quote may lose: Markdown, line breaks, case and typography."""
    text = _MARKUP.sub("", _LINK.sub(r"\1", unicodedata.normalize("NFC", text)))
    return " ".join(text.translate(_PLAIN).casefold().split())
