"""Which files each turn changed, and what has been taken back: read from the log when asked."""

import stat
from collections.abc import Iterable
from urllib.parse import quote, unquote

from agent_server.facts.state import State
from agent_server.facts.types import (
    CallOpened,
    CallResult,
    Fact,
    FileDelta,
    FilesChanged,
    Mark,
    Redo,
    TurnEnd,
    Undo,
    UserMessage,
    Version,
    Watching,
)

_CRASHED = "a command that was running when a3s was killed"


def for_log(deltas: Iterable[FileDelta]) -> list[FileDelta]:
    """Paths are percent-encoded there, since a file's name need not be UTF-8."""
    return [{**each, "path": quote(each["path"], errors="surrogateescape")} for each in deltas]


def from_log(deltas: Iterable[FileDelta]) -> list[FileDelta]:
    return [{**each, "path": unquote(each["path"], errors="surrogateescape")} for each in deltas]


def net_changes(state: State) -> dict[str, tuple[Version | None, Version | None]]:
    """Each file that differs from how the session found it, then and now."""
    return {
        unquote(path, errors="surrogateescape"): sides
        for path, sides in state.changed.items()
        if (sides[0] and sides[0]["key"]) != (sides[1] and sides[1]["key"])
        and not any(side and stat.S_ISDIR(side["mode"]) for side in sides)
    }


def inverse(deltas: list[FileDelta]) -> list[FileDelta]:
    return [{**each, "before": each["after"], "after": each["before"]} for each in deltas[::-1]]


class TurnChanges:
    """Of a turn, or of a tool that the user ran between turns."""

    def __init__(self, number: int, id: str, prompt: str) -> None:
        self.number, self.id, self.prompt = number, id, prompt[:2000]
        self.deltas: list[FileDelta] = []
        self.uncovered: list[str] = []
        self.ran_commands = False


class ChangeHistory:
    def __init__(self, facts: Iterable[Fact]) -> None:
        self.turns: list[TurnChanges] = []
        self.undos: list[tuple[Undo, int]] = []  # in force, each with the turns there were by then
        self.marks: dict[str, int] = {}  # name: how many deltas came before it
        self.deltas: list[FileDelta] = []
        self._in_turn = False
        self._by_itself: CallOpened | None = None  # runs between turns, and has changed nothing yet
        for fact in facts:
            self._apply(fact)
        self._taken_back: dict[str, list[set[str]]] = {}  # a turn's id: the paths of each undo
        for undo, _ in self.undos:
            paths = {delta["path"] for delta in undo.deltas}
            for turn in undo.turns:
                self._taken_back.setdefault(turn, []).append(paths)

    def is_undone(self, turn: TurnChanges) -> bool:
        return turn.id in self._taken_back

    def in_force(self, turn: TurnChanges) -> list[FileDelta]:
        """Its changes that no undo has taken back, which includes those that met a conflict."""
        undos = self._taken_back.get(turn.id, [])
        return [each for each in turn.deltas if not any(each["path"] in paths for paths in undos)]

    def _begin(self, id: str, prompt: str) -> None:
        self.turns.append(TurnChanges(len(self.turns) + 1, id, prompt))
        self._by_itself = None

    def _apply(self, fact: Fact) -> None:
        if isinstance(fact, FilesChanged | Undo | Redo):
            fact = fact._replace(deltas=from_log(fact.deltas))
            self.deltas += fact.deltas
        if (call := self._by_itself) and isinstance(fact, Watching | FilesChanged):
            self._begin(call.id, call.title)
        match fact:
            case UserMessage(steers=False):
                self._begin(fact.id, " ".join(p["text"] for p in fact.parts if p["type"] == "text"))
                self._in_turn = True
            case TurnEnd():
                self._in_turn = False
            case CallOpened() if not self._in_turn:
                self._by_itself = fact
            case CallResult():
                self._by_itself = None
            case Watching() if self.turns:
                self.turns[-1].ran_commands = True
                self.turns[-1].uncovered.append(_CRASHED)  # until its changes follow
            case FilesChanged() if self.turns:
                turn = self.turns[-1]
                if fact.by_command and _CRASHED in turn.uncovered:
                    turn.uncovered.remove(_CRASHED)
                kept = len(turn.deltas) - len(fact.deltas)
                if turn.deltas[kept:] == inverse(fact.deltas):  # as after an edit that failed
                    del turn.deltas[kept:]
                else:
                    turn.deltas += fact.deltas
                turn.uncovered += fact.uncovered
            case Mark():
                self.marks[fact.name] = len(self.deltas)
            case Undo():
                self.undos.append((fact, len(self.turns)))
            case Redo():
                self.undos = [entry for entry in self.undos if entry[0].id != fact.undo]
