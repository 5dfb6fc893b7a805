"""What a child's log says of it, also while it runs or after a crash."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from agent_server.facts.log import read_facts
from agent_server.facts.state import Totals
from agent_server.facts.types import CallOpened, Header, Reply, Spend, Title, TurnEnd, Untrusted
from agent_server.jobs.children import Report, problem_of


class Record(NamedTuple):
    agent: str
    title: str
    calls: list[str]  # their titles
    cost: float | None
    stop: str | None  # None until it has ended in good order
    report: Report


def record_of(log: Path) -> Record:
    agent = title = text = carried = ""
    calls: dict[str, str] = {}
    totals, end, mark = Totals(), None, None
    with contextlib.suppress(FileNotFoundError):
        for _, fact in read_facts(log):
            match fact:
                case Header():
                    agent = fact.agent or ""
                case Title():
                    title = fact.text
                case Reply() if fact.stop != "cut" and fact.text.strip():
                    text = carried + fact.text
                    carried = text * (fact.stop == "length")
                case CallOpened():
                    calls[fact.id] = fact.title
                case Spend():
                    totals.add(fact)
                case Untrusted():
                    mark = mark or fact.source
                case TurnEnd():
                    end = fact
    problem = problem_of(end) if end else "it was cut short, as when a3s is killed"
    report = Report(text, problem, mark, totals.input + totals.output)
    return Record(agent, title, [*calls.values()], totals.cost, end and end.stop, report)
