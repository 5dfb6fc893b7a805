"""What every kind of manifest is read into."""

from typing import NamedTuple


class Task(NamedTuple):
    command: str
    about: str = ""
    line: int = 0


class Dependency(NamedTuple):
    name: str
    version: str = ""
    group: str = ""  # dev, optional and so on, in the manifest's own word
    line: int = 0


class Manifest(NamedTuple):
    system: str
    name: str
    tasks: list[Task]
    dependencies: list[Dependency]
    facts: dict[str, str]  # such as the language's version, or the workspace's members
