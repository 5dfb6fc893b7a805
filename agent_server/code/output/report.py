"""Problems as the model sees them: errors first, each with its place and the source there."""

from collections import Counter
from collections.abc import Iterator

from agent_server.code.credentials import redact
from agent_server.code.output.locating import Locator
from agent_server.code.output.problems import MAX_PROBLEMS, Frame, Problem, Reader
from agent_server.workspace.output import clean_output

_MOST_SHOWN = 25
_MOST_WITH_SOURCE = 10
_MOST_CALLERS = 5
_AROUND = 2
_TAIL = 20


def describe_problems(output: str, locator: Locator) -> str:
    reader = Reader(output)
    distinct = {(p.test, *p.message[:1], *p.frames[:1]): p for p in reader.problems}
    problems = sorted(distinct.values(), key=lambda problem: problem.severity == "warning")
    counts = Counter("failed test" if each.test else each.severity for each in problems)
    heading = ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items())
    lines = [f"{heading or 'No error in a form that is known'}."]
    lines += [f"Reported: {redact('; '.join(reader.totals[-6:]), 600)}"] * bool(reader.totals)
    for rank, problem in enumerate(problems[:_MOST_SHOWN]):
        lines += ["", *_describe(problem, locator, rank < _MOST_WITH_SOURCE)]
    if len(problems) > _MOST_SHOWN:
        lines.append(f"[{len(problems) - _MOST_SHOWN:,} more are not shown.]")
    if reader.stopped:
        lines.append(f"[Reading stopped after {MAX_PROBLEMS:,} problems.]")
    if counts.keys() <= {"warning"} and output.strip():
        ending = output.rstrip().rsplit("\n", _TAIL)[-_TAIL:]
        lines += ["The output ends:", *(redact(clean_output(line[:8000])) for line in ending)]
    return "\n".join(lines)


def _describe(problem: Problem, locator: Locator, in_full: bool) -> Iterator[str]:
    """Its place is the innermost frame in the workspace, since that is what can be changed."""
    ours: dict[tuple[str, int], Frame] = {}
    for frame in problem.frames:
        if path := locator.find(frame.path):
            ours.setdefault((path, frame.line), frame._replace(path=path))
    frames = [*ours.values()] or problem.frames[:1]
    places = [
        ":".join(map(str, filter(None, (locator.shown(each.path), each.line, each.column))))
        for each in frames
    ]
    kind = f"{problem.test} failed" if problem.test else problem.severity
    yield redact(": ".join([*places[:1], kind, *problem.message[:1]]), 600)
    if not in_full:
        return
    yield from (f"  {redact(line)}" for line in problem.message[1:])
    if ours:
        yield from _excerpt(locator.lines(frames[0].path), frames[0].line)
    for place, frame in [*zip(places, frames, strict=True)][1 : _MOST_CALLERS + 1]:
        yield redact(f"  from {place}{f' in {frame.function}' * bool(frame.function)}", 400)


def _excerpt(source: list[str], line: int) -> Iterator[str]:
    if line > len(source) + 1 and source:
        yield f"  [The file now has {len(source)} lines.]"
    for number in range(max(1, line - _AROUND), min(len(source), line + _AROUND) + 1):
        yield f"{'>' if number == line else ' '} {number}|{redact(source[number - 1])}"
