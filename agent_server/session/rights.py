"""What a session may do right now, from its config, its mode, its past and its parent's."""

import os
from collections.abc import Sequence
from pathlib import Path

from agent_server.assets.locations import untrusted_mark
from agent_server.config.merged import Config
from agent_server.policy.gate import Gate
from agent_server.policy.paths import PathPolicy
from agent_server.policy.rules import Rule, literal, parse_rule
from agent_server.policy.scopes import THIS_SESSION, Grants, Scope, standing_scopes


class Rights:
    """Shared by a session and its children."""

    def __init__(self, flags: Sequence[str], own_folders: Sequence[Path]) -> None:
        self._flags, self._own_folders = flags, own_folders
        self.for_now: list[Rule] = []  # granted until the session closes
        self.of_turn: Scope | None = None  # a Markdown command's, while its turn runs
        self.skill_folders: Sequence[str] = ()
        self.package = ""  # in development: its folder counts as a part of the workspace

    def load(self, config: Config, added_roots: Sequence[str]) -> None:
        grants = Grants(config.places)
        standing = standing_scopes(config, self._flags, grants)
        self._scopes = [*standing, Scope(THIS_SESSION, self.for_now)]
        self._places, self.grants = config.places, grants
        self.paths = PathPolicy(config, added_roots, self._own_folders, self.skill_folders)
        if (package := self.package) and os.path.realpath(package) == package:
            is_open = self.paths.is_inside(package, False) and not self.paths.is_setting(package)
            # A clone is only read, or its text could have the model remove its mark.
            writable = os.path.isdir(package) and not untrusted_mark(Path(package))
            roots, readable = [*added_roots, *[package] * writable], [*self.skill_folders, package]
            if not is_open:
                self.paths = PathPolicy(config, roots, self._own_folders, readable)

    def reach(self, hosts: Sequence[str]) -> None:
        """Grant them by name until the session closes."""
        rules = (parse_rule(f"host({literal(host)})") for host in hosts)
        self.for_now += [rule for rule in rules if rule not in self.for_now]

    def gate(self, mode: str, narrower: Sequence[Scope], sandboxed: bool, mark: str | None) -> Gate:
        scopes = [*self._scopes, *filter(None, [self.of_turn]), *narrower]
        mode = "plan" if self.of_turn and self.of_turn.read_only else mode
        return Gate(self._places, self.paths, scopes, mode, sandboxed, mark)
