"""lcov, Cobertura and Go coverage reports: what never ran, in the files where most is missing."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from agent_server.code.credentials import redact
from agent_server.code.documents import Malformed, walk_xml
from agent_server.code.output.lines import lines_of
from agent_server.code.output.locating import Locator

_MOST_FILES = 30
_MOST_GAPS = 12
_HEAD = 1 << 20  # characters, in which the format must show
_MOST_WITH_SOURCE = 5
_COUNT = r"(-?[\d.]{1,30}+(?:e\+?\d{1,3})?)"
_LCOV_LINE = re.compile(rf"DA: ?(\d{{1,9}}), ?{_COUNT}(?:,.*)?")
_GO_BLOCK = re.compile(r"([^\0]{1,1000}):(\d{1,9})\.(\d+),(\d{1,9})\.(\d+) (\d{1,9}) (\d+)")

Span = tuple[int, ...]  # the first line, the last, how much it counts for, and Go's columns
Files = dict[str, dict[Span, bool]]  # whether each span ran


def is_coverage(text: str) -> bool:
    return bool(re.match(r"\s*+(?:mode: \w+\s|TN:|SF:|<\?xml|<coverage)", text))


def describe_coverage(text: str, locator: Locator, only: str | None = None) -> str:
    """`only` is a file or folder."""
    unit, reported = _parse(text)
    files: Files = defaultdict(dict)
    withheld = 0
    for printed, spans in reported.items():
        if locator.is_protected(printed):
            withheld += 1
            continue
        path = locator.find(printed) or printed
        if not only or path == only or path.startswith(f"{only}/"):
            files[path].update(
                {span: ran or files[path].get(span, False) for span, ran in spans.items()}
            )
    sizes = {path: sum(span[2] for span in spans) for path, spans in files.items()}
    missed = {
        path: sum(s[2] for s, ran in spans.items() if not ran) for path, spans in files.items()
    }
    lacking = sorted(filter(missed.__getitem__, files), key=lambda path: (-missed[path], path))
    notes = [f"[{withheld} protected file(s) left out.]"] * bool(withheld)
    if not (total := sum(sizes.values())):
        return "\n".join([f"The report has no {unit}{f' in {only}' * bool(only)}.", *notes])
    whole = _share(sum(missed.values()), total)
    lines = [f"{whole} {unit} ran, in {len(files)} file(s). {len(lacking)} have gaps."]
    for rank, path in enumerate(lacking[:_MOST_FILES]):
        gaps, most = [*_gaps(files[path])], _MOST_GAPS * (20 if len(files) == 1 else 1)
        listed = ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in gaps[:most])
        start = max(gaps, key=lambda gap: gap[1] - gap[0])[0]
        place, share = (
            redact(f"{locator.shown(path)}:{start}", 400),
            _share(missed[path], sizes[path]),
        )
        lines.append(f"{place}: {share}; not run: {listed}{', ...' * (len(gaps) > most)}")
        if rank < _MOST_WITH_SOURCE and (found := locator.find(path)):
            lines += (
                f"  {start}|{redact(line)}" for line in locator.lines(found)[start - 1 : start]
            )
    if len(lacking) > _MOST_FILES:
        notes.append(
            f"[{len(lacking) - _MOST_FILES:,} more files have gaps. Narrow it with `only`.]"
        )
    return "\n".join(lines + notes)


def _share(missed: int, total: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{(total - missed) * 1000 // total / 10:g}% ({total - missed} of {total})"


def _gaps(spans: dict[Span, bool]) -> Iterator[tuple[int, int]]:
    for ran, run in groupby(sorted(span for span in spans if span[2]), spans.__getitem__):
        if not ran:
            together = [*run]
            yield together[0][0], max(span[1] for span in together)


def _parse(text: str) -> tuple[str, Files]:
    files: Files = defaultdict(dict)
    head = text[:_HEAD]
    if head.lstrip().startswith("<"):
        unit, rows = "lines", _cobertura(text)
    elif re.search(r"(?m)^[ \t]*+mode: (?:set|count|atomic)\b", head):
        unit, rows = "statements", _go(text)
    elif re.search(r"(?m)^[ \t]*+SF:", head):
        unit, rows = "lines", _lcov(text)
    else:
        raise Malformed("It is not an lcov, Cobertura or Go coverage report.")
    for path, span, count in rows:
        ran = bool(count.partition("e")[0].strip("0."))
        files[path][span] = ran or files[path].get(span, False)
    return unit, files


@lru_cache(10_000)
def _line(number: str) -> Span:
    """Shared between files, since collecting a million of them would hold up the event loop."""
    return int(number), int(number), 1


def _lcov(text: str) -> Iterator[tuple[str, Span, str]]:
    path = ""
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if line.startswith("SF:"):
            path = line[3:1000].strip()
        elif line == "end_of_record":
            path = ""
        elif line.startswith("DA:"):
            if not (path and (found := _LCOV_LINE.fullmatch(line))):
                raise Malformed(f"Line {number} is not DA:line,count within a file's record.")
            yield path, _line(found[1]), found[2]
    if path:
        raise Malformed("It is cut short: its last record has no end_of_record.")


def _go(text: str) -> Iterator[tuple[str, Span, str]]:
    started = False
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if len(line) < 1100 and (found := _GO_BLOCK.fullmatch(line)):
            yield found[1], tuple(int(found[group]) for group in (2, 4, 6, 3, 5)), found[7]
        elif line.startswith("mode:"):
            started = True
        elif line and started:
            raise Malformed(f"Line {number} is not a block of a Go coverage profile.")


def _cobertura(text: str) -> Iterator[tuple[str, Span, str]]:
    rows: list[tuple[str, Span, str]] = []
    sources: list[str] = []
    path = ""

    def visit(tags: list[str], attributes: dict[str, str], content: str) -> None:
        nonlocal path
        if tags[0] != "coverage" or tags[1:2] == ["project"]:
            raise Malformed("This XML is not Cobertura. JaCoCo, Clover and JUnit are not covered.")
        if tags[-1] == "source" and content and len(sources) < 50:
            sources.append(content[:1000])
        elif tags[-1] == "class" and "filename" in attributes:
            name = attributes["filename"][:1000]
            within = [os.path.join(source, name) for source in sources]
            path = next(filter(os.path.isfile, within), within[0] if len(within) == 1 else name)
        elif tags[-3:] == ["class", "lines", "line"] and not content:
            row = f"DA:{attributes.get('number', '').strip()},{attributes.get('hits', '').strip()}"
            if not (found := _LCOV_LINE.fullmatch(row)):
                raise Malformed("It has a <line> without a number or hits.")
            rows.append((path, _line(found[1]), found[2]))

    walk_xml(text, visit)
    yield from rows
