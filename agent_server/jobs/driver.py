"""Continue until a check passes. Goals and loops differ only in their checks and their records."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Literal, NamedTuple

from agent_server.facts.types import Reminder
from agent_server.knowledge.quoting import quoted
from agent_server.session.events import Notice
from agent_server.session.session import Session
from agent_server.session.turn import Attempt

_MOST_REPEATS = 2


class Finding(NamedTuple):
    """`denied` and `unknown` mean that nothing could be checked, which more work cannot mend."""

    verdict: Literal["passed", "failed", "denied", "unknown"]
    summary: str  # one line
    details: str = ""
    situation: Hashable = None  # equal for two checks with no progress between them

    def __str__(self) -> str:
        return f"{self.summary}\n{self.details}".strip()


Check = Callable[[str], Awaitable[Finding]]  # gets the maker's last words


async def drive(session: Session, attempt: Attempt, check: Check, most_checks: int) -> Finding:
    """The last finding. Unless it has passed, its summary says why the work stopped."""
    seen: set[Hashable] = set()
    repeats = 0
    for number in range(1, most_checks + 1):
        stop, words = await attempt()
        if stop == "refusal":
            return Finding("unknown", "The model refused.")
        finding = await check(words)
        if finding.verdict == "passed":
            session.root.turn.blocked = False  # whatever was denied on the way was not needed
        if finding.verdict != "failed":
            return finding
        repeats = repeats + 1 if finding.situation in seen else 0
        seen.add(finding.situation)
        if repeats == _MOST_REPEATS:
            why = f"There was no progress in {repeats} attempts."
            break
        if stop == "rounds" and session.options.max_rounds:
            why = "It reached --max-rounds."
            break
        if number < most_checks:
            session.emit(Notice("info", f"Not done yet: {finding.summary}"))
            session.record(reminder_of(str(finding)))
    else:
        why = "It reached its limit on attempts."
    return finding._replace(summary=f"{why} {finding.summary}")


def reminder_of(found: str) -> Reminder:
    return Reminder(f"The work is not done yet. Go on, from this:\n{quoted('check', found)}")
