"""A loop's folder: its spec, its budget, and whether the user trusts them."""

import os
import re
import shutil
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from a3s_acp.shapes import AtLeast, ShapeError, fields, parse
from agent_server.config import trust
from agent_server.config.layer import read_source
from agent_server.config.places import Places, append_private, stored_lines
from agent_server.errors import BadConfig, BadInput, Failure
from agent_server.jobs.conditions import Condition, parse_condition
from agent_server.jobs.loops.patterns import DEFAULT, PATTERNS, first_files

T = TypeVar("T")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_ALWAYS_DENIED = (".env*", "secrets/**")
_ITERATIONS = 3


class Spec(NamedTuple):
    id: str
    pattern: str = DEFAULT
    goal: str = ""
    level: Literal["L1", "L2", "L3", "A2"] = "L1"
    cadence: str = ""
    os_runtime: bool = True
    worktree: bool = True
    maker_agent: str = "implementer"
    checker_agent: str = "verifier"
    budget_tokens_per_day: Annotated[int | None, AtLeast(0)] = None
    max_iterations_per_run: Annotated[int | None, AtLeast(1)] = None
    denylist: list[str] = []
    connectors: list[str] = []


class Budget(NamedTuple):
    tokens_per_day: Annotated[int | None, AtLeast(0)] = None
    max_iterations_per_run: Annotated[int | None, AtLeast(1)] = None
    kill_switch: bool = False


class Folder(NamedTuple):
    places: Places
    name: str

    @classmethod
    def named(cls, places: Places, name: str) -> "Folder":
        if not _NAME.fullmatch(name):
            raise BadInput("A loop's name has up to 64 letters, digits, dots, dashes and _.")
        return cls(places, name)

    @classmethod
    def existing(cls, places: Places, name: str) -> "Folder":
        if name not in (known := loop_names(places)):
            listed = ", ".join(known[:50]) or "none yet; /loop init makes one"
            raise BadInput(f"There is no loop {name[:100]}. The loops are: {listed}.")
        return cls(places, name)

    @property
    def private(self) -> Path:
        """With the user, where neither a clone nor the maker can put anything."""
        return self.places.kept_for(self.places.root) / "loops" / self.name

    def path(self, file: str = "") -> Path:
        """A link could lead what is read or written here to any of the user's files."""
        path = self.places.root / ".a3s" / "loops" / self.name / file
        if os.path.realpath(path) != str(path):
            raise BadConfig(f"{path} is reached through a link, which a loop does not follow.")
        return path

    def read(self, file: str) -> str:
        return read_source(path) if (path := self.path(file)).exists() else ""

    def budget(self) -> Budget:
        return self.toml(Budget, "budget.toml")

    def toml(self, shape: type[T], file: str) -> T:
        """An unknown key is an error, since it may be a limit with a slip in its name."""
        record: Any = shape
        try:
            values = tomllib.loads(self.read(file))
            for key in values.keys() - (known := fields(record)).keys():
                close = get_close_matches(key.lower(), known, 1)
                hint = f"Did you mean {close[0]}" if close else f"There are {', '.join(known)}"
                raise ShapeError(f"There is no key {key[:100]}. {hint}{'?' if close else '.'}")
            return parse(shape, values)
        except (tomllib.TOMLDecodeError, ShapeError, RecursionError) as error:
            raise BadConfig(f"{self.path(file)}: {error}") from None

    def create(self, pattern: str) -> None:
        if pattern not in PATTERNS:
            raise BadInput(f"There is no pattern {pattern[:100]}. There are {', '.join(PATTERNS)}.")
        if self.path().exists():
            raise BadInput(f"{self.path()} is there already. Choose another name.")
        self.path().mkdir(parents=True)
        try:
            for folder in ("skills", "reports"):
                self.path(folder).mkdir()
            for file, text in first_files(self.name, pattern).items():
                self.path(file).write_text(text, "utf-8")
        except OSError as error:
            shutil.rmtree(self.path(), ignore_errors=True)
            raise Failure(f"Cannot make {self.path()}: {error.strerror}.") from None


class Loop:
    """As its files stood when it was read."""

    def __init__(self, folder: Folder, trusted_by_flag: bool = False) -> None:
        self.folder, self.name = folder, folder.name
        self.spec = spec = folder.toml(Spec, "loop.toml")
        self.budget = budget = folder.budget()
        self.method, self.proof = map(folder.read, ("skills/triage.md", "skills/verifier.md"))
        if spec.pattern not in PATTERNS and not spec.goal.strip():
            known = ", ".join(PATTERNS)
            raise BadConfig(f"{folder.path('loop.toml')}: Give a goal, or a pattern of {known}.")
        pattern = PATTERNS.get(spec.pattern, PATTERNS[DEFAULT]._replace(cadence="manual"))
        self.condition: Condition = parse_condition(spec.goal.strip() or pattern.goal)
        self.cadence = spec.cadence.strip() or pattern.cadence
        self.writes = spec.level != "L1"
        listed = filter(None, map(str.strip, spec.denylist))
        self.denylist = [*dict.fromkeys([*_ALWAYS_DENIED, *listed])]
        meant = (spec, budget._replace(kill_switch=False), self.method, self.proof)
        self._digest = trust.digest_of(map(repr, meant))
        self.is_trusted = trusted_by_flag or self._digest in stored_lines(self._trust_file)
        self.tokens_per_day = self._limit(
            pattern.tokens_per_day, spec.budget_tokens_per_day, budget.tokens_per_day
        )
        self.iterations = self._limit(
            _ITERATIONS, spec.max_iterations_per_run, budget.max_iterations_per_run
        )

    @property
    def distrust(self) -> str:
        return (
            f"The loop {self.name} is new here or has changed. Read {self.folder.path()}, "
            f"then run `a3s code loop trust {self.name}`."
        )

    def trust(self) -> None:
        append_private(self._trust_file, self._digest + "\n")

    @property
    def _trust_file(self) -> Path:
        return self.folder.private / "trusted"

    def _limit(self, usual: int, *given: int | None) -> int:
        limit = min((each for each in given if each is not None), default=usual)
        return limit if self.is_trusted else min(limit, usual)


def loop_names(places: Places) -> list[str]:
    specs = (places.root / ".a3s" / "loops").glob("*/loop.toml")
    return sorted(filter(_NAME.fullmatch, (spec.parent.name for spec in specs)))
