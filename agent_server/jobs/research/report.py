"""The report, as Markdown and as HTML. All its text is data: none of it can become markup."""

import html
import re
from collections.abc import Sequence
from typing import Annotated, NamedTuple
from urllib.parse import quote

from a3s_acp.views import inert
from agent_server.jobs.research.evidence import Evidence, Finding, Source

_UNSUPPORTED = "no checked source"
_WRITTEN_CITATION = re.compile(r"(?<![\w\])])\[(\d{1,4})\]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Beyond `inert`: what starts a list, and what renderers turn into links or formulas unasked.
_STILL_ACTIVE = re.compile(r"^[-+=]|:(?=//)|(?<=www)\.|[$@]", re.IGNORECASE)
_STYLE = """
:root { color-scheme: light dark; font: 17px/1.55 system-ui, sans-serif }
body { max-width: 44rem; margin: 3rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.25 }
h2 { font-size: 1.2rem; margin-top: 2rem }
sup a { text-decoration: none }
li { margin: .5rem 0 }
li:target { background: #8883 }
blockquote { margin: .3rem 0; padding-left: .8rem; border-left: 3px solid #8886 }
small { opacity: .75 }
mark { font-size: .8rem; padding: 0 .3rem; border-radius: 3px; white-space: nowrap }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Statement(NamedTuple):
    text: Annotated[str, "A short paragraph of plain text, with no Markdown or citation marks"]
    evidence: Annotated[list[int], "The numbers of the evidence that supports it"]


class Section(NamedTuple):
    heading: str
    statements: list[Statement]


class Report:
    """Evidence is numbered anew, in the order in which it is cited."""

    def __init__(
        self,
        question: str,
        sections: Sequence[Section],
        evidence: Sequence[Evidence],
        dropped: Sequence[tuple[Finding, str]],
        gaps: Sequence[str],
    ) -> None:
        self._title = question.partition("\n")[0][:300]
        self._evidence, self._numbers = evidence, dict[int, int]()
        self._invented = 0
        self._sections = [Section(s.heading, [*map(self._cited, s.statements)]) for s in sections]
        self._dropped, self._gaps = dropped, gaps
        self._cites = [evidence[old - 1] for old in self._numbers]

    def markdown(self, whole: bool) -> str:
        """Only the whole has the quotes and the dropped findings."""
        blocks = [f"# {_markdown(self._title)}"]
        for heading, statements in self._sections:
            blocks.append(f"## {_markdown(heading)}")
            for text, numbers in statements:
                marks = "".join(f"[{n}]" for n in numbers) or f"**({_UNSUPPORTED})**"
                blocks.append(f"{_markdown(text)} {marks}")
        blocks += ["## Sources"] * bool(self._cites)
        for number, each in enumerate(self._cites, 1):
            passage = f"\n\n    > {_markdown(each.quote)}" * whole
            blocks.append(f"{number}. {_markdown_source(each.source)}{passage}")
        for heading, items in self._lists(whole).items():
            blocks += [f"## {heading}", "\n".join(f"- {_markdown(item)}" for item in items)]
        return "\n\n".join(blocks) + "\n"

    def html(self) -> str:
        body = [f"<h1>{_html(self._title)}</h1>"]
        for heading, statements in self._sections:
            body.append(f"<h2>{_html(heading)}</h2>")
            for text, numbers in statements:
                marks = "".join(f'<sup><a href="#source-{n}">[{n}]</a></sup>' for n in numbers)
                body.append(f"<p>{_html(text)} {marks or f'<mark>{_UNSUPPORTED}</mark>'}</p>")
        entries = [
            f'<li id="source-{number}">{_html_source(each.source)}'
            f"<blockquote>{_html(each.quote)}</blockquote></li>"
            for number, each in enumerate(self._cites, 1)
        ]
        body += ["<h2>Sources</h2><ol>", *entries, "</ol>"] if entries else []
        for heading, items in self._lists(True).items():
            body += [f"<h2>{heading}</h2><ul>", *(f"<li>{_html(i)}</li>" for i in items), "</ul>"]
        head = [
            '<!doctype html><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{_html(self._title)}</title><style>{_STYLE}</style>",
        ]
        return "\n".join([*head, *body, ""])

    def _cited(self, statement: Statement) -> Statement:
        """A mark in the text itself would pass for a checked one, so it loses that form."""
        given = dict.fromkeys(statement.evidence)
        real = [number for number in given if 1 <= number <= len(self._evidence)]
        self._invented += len(given) - len(real)
        numbers = [self._numbers.setdefault(old, len(self._numbers) + 1) for old in real]
        return Statement(_WRITTEN_CITATION.sub(r"(\1)", statement.text), sorted(numbers))

    def _lists(self, whole: bool) -> dict[str, Sequence[str]]:
        unsupported = sum(not each.evidence for s in self._sections for each in s.statements)
        counts = {
            "quote(s) were found in what was read, and are cited. That a quote supports its "
            "statement is the model's judgement.": len(self._cites),
            "finding(s) failed that check, and were dropped.": len(self._dropped),
            "citation(s) named no checked evidence, and were removed.": self._invented,
            f'statement(s) are marked "{_UNSUPPORTED}".': unsupported,
        }
        dropped = [f"{f.claim[:300]} ({f.source[:300]}): {why}." for f, why in self._dropped]
        lists: dict[str, Sequence[str]] = {
            "Checks": [f"{count} {what}" for what, count in counts.items() if count],
            "Gaps": self._gaps,
            "Dropped findings": dropped if whole else [],
        }
        return {heading: items for heading, items in lists.items() if items}


def _markdown(text: str) -> str:
    line = _STILL_ACTIVE.sub(r"\\\g<0>", inert(_UNPRINTABLE.sub("", text)))
    return re.sub(r"^(\d+)([.)])", r"\1\\\2", line)


def _html(text: str) -> str:
    return html.escape(_UNPRINTABLE.sub("", text))


def _target(source: Source) -> str:
    return quote(source.place, safe=":/?=&%#+,;@~")


def _markdown_source(source: Source) -> str:
    """The address is always shown, since a page chooses its own title."""
    if not source.is_url:
        return _markdown(source.place)
    link = f"[{_markdown(source.place)}]({_target(source).replace('&', '&amp;')})"
    return f"{_markdown(source.title)}: {link}" if source.title else link


def _html_source(source: Source) -> str:
    if not source.is_url:
        return f"<code>{_html(source.place)}</code>"
    link = f'<a href="{_html(_target(source))}" rel="noreferrer">{_html(source.place)}</a>'
    return f"{_html(source.title)}<br><small>{link}</small>" if source.title else link
