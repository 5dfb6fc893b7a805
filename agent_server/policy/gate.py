"""The one permission check: deny rules, then ask rules, then allow rules, then the mode."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from agent_server.config.merged import Config
from agent_server.config.places import append_private, stored_lines
from agent_server.policy.effects import Effects
from agent_server.policy.rules import Rule, literal, parse_rule

Action = Literal["allow", "ask", "deny"]
RuleFinder = Callable[[Action], Iterable[Rule]]

_RULE_TOOLS = {"read": ("read",), "write": ("edit", "write", "patch")}
_SECRET = re.compile(
    r"/(\.env(\.(?!example$|sample$|template$)[^/]*)?|id_(rsa|dsa|ecdsa|ed25519)|\.netrc|\.pypirc"
    r"|\.git-credentials|\.(ssh|aws|gnupg)(/.*)?|\.a3s/config\.acl)$",
    re.IGNORECASE,
)
# Writing these would let an edit run commands later, or widen the agent's rights.
_SETTINGS = re.compile(r"/\.(git|a3s|claude|codex|acode)(/|$)|/\.mcp\.json$", re.IGNORECASE)


class Verdict(NamedTuple):
    action: Action
    reason: str
    grants: tuple[str, ...] | None = None  # the rules that "always" would save, if any can
    reads_only: bool = False


HARMLESS = Verdict("allow", "it only reads", (), reads_only=True)


class Gate:
    """The rules of one workspace. Made anew whenever the config is read."""

    def __init__(self, config: Config, flags: Sequence[str], readable: Path) -> None:
        self.places = config.places
        self._config_files = {os.path.realpath(path) for path in config.files}
        self._roots = (str(self.places.root), os.path.realpath(readable))
        self._grants_file = self.places.kept_for(self.places.root) / "grants"
        rules = config.settings.permissions
        grants = [line for line in stored_lines(self._grants_file) if line.strip()]
        self._rules: dict[Action, list[Rule]] = {
            "deny": [*map(parse_rule, rules.deny)],
            "ask": [*map(parse_rule, rules.ask)],
            "allow": [*map(parse_rule, (*rules.allow, *flags, *grants))],
        }

    def judge(self, tool: str, effects: Effects | None, mode: str) -> Verdict:
        """`effects` is None if the tool declares none, which counts as dangerous."""
        parts = list(self._parts(tool, effects, mode))
        reads_only = all(part.reads_only for part in parts)
        for action in ("deny", "ask"):
            if found := [part for part in parts if part.action == action]:
                grants = dict.fromkeys(rule for part in found for rule in part.grants or ())
                grantable = all(part.grants for part in found)
                return found[0]._replace(
                    grants=tuple(grants) if grantable else None, reads_only=reads_only
                )
        decisive = next((part for part in parts if part is not HARMLESS), HARMLESS)
        return decisive._replace(reads_only=reads_only)

    def shows(self, path: str, mode: str) -> bool:
        """Whether a search that was allowed may show what it found in this file."""
        rules = (*self._rules["deny"], *self._rules["ask"])
        if not self._is_secret(path) and not any(rule.tool == "read" for rule in rules):
            return True
        verdict = self.judge_path("read", "read", Path(path), mode)
        return verdict.action == "allow" or verdict.reason.endswith("outside the workspace")

    def grant(self, rules: Iterable[str]) -> None:
        for rule in rules:
            append_private(self._grants_file, rule + "\n")
            self._rules["allow"].append(parse_rule(rule))

    def judge_path(self, tool: str, access: str, path: Path, mode: str) -> Verdict:
        reading, name = access == "read", str(path)
        tools = _RULE_TOOLS[access]

        def covering(action: Action, names: Sequence[str]) -> list[Rule]:
            rules = (rule for rule in self._rules[action] if rule.tool in names)
            return [rule for rule in rules if rule.covers_path(path, self.places)]

        # What may not be read may not be changed either: a diff would show it.
        guarded = (*tools, "read", *([tool] if tool != "bash" else []))
        if verdict := self.guard(lambda action: covering(action, guarded), mode, reading):
            return verdict
        roots = self._roots if reading else self._roots[:1]
        root = next((root for root in roots if f"{name}/".startswith(f"{root.rstrip('/')}/")), None)
        sensitive = self._is_secret(name) or (
            not reading and _SETTINGS.search(name, len(root or ""))
        )
        allowing = covering("allow", (*tools, tool) if tool != "bash" else tools)
        if rule := next((rule for rule in allowing if rule.exact or not sensitive), None):
            return Verdict("allow", f"rule {rule.text}", reads_only=reading)
        if reading and root and not sensitive:
            return HARMLESS
        if mode == "yolo" or (mode == "auto" and root and not sensitive):
            return Verdict("allow", f"{mode} mode", reads_only=reading)
        if root and not sensitive:
            return Verdict("ask", "it changes a file", ("edit(./**)",))
        why = "holds secrets or settings" if sensitive else "is outside the workspace"
        grants = None if "\n" in name else (f"{tools[0]}({literal(name)})",)
        return Verdict("ask", f"{name} {why}", grants, reading)

    def guard(self, matching: RuleFinder, mode: str, reads_only: bool) -> Verdict | None:
        """What comes before any allow rule: deny rules, plan mode and ask rules."""
        if rule := next(iter(matching("deny")), None):
            return Verdict("deny", f"the rule {rule.text} denies it")
        if mode == "plan" and not reads_only:
            return Verdict("deny", "only reading is allowed now (plan mode or a read-only agent)")
        if rule := next(iter(matching("ask")), None):
            return Verdict("ask", f"the rule {rule.text} asks", reads_only=reads_only)
        return None

    def rules(self, action: Action, tool: str) -> list[Rule]:
        return [rule for rule in self._rules[action] if rule.tool == tool]

    def _parts(self, tool: str, effects: Effects | None, mode: str) -> Iterator[Verdict]:
        def naming(action: Action) -> list[Rule]:
            return [rule for rule in self._rules[action] if rule.names(tool)]

        unbounded = effects is None or bool(effects.hosts)
        if verdict := self.guard(naming, mode, not unbounded):
            yield verdict
        elif unbounded and (naming("allow") or mode == "yolo"):
            yield Verdict("allow", "yolo mode" if mode == "yolo" else f"rule {tool}")
        elif unbounded:
            yield Verdict("ask", f"{tool} can act outside the workspace", (tool,))
        if effects is None:
            return
        for access, paths in (("read", effects.reads), ("write", effects.writes)):
            yield from (self.judge_path(tool, access, path, mode) for path in paths)
        if effects.commands:
            from agent_server.policy.commands import judge_script

            for command in effects.commands:
                yield from judge_script(self, command, mode, next(iter(naming("allow")), None))

    def _is_secret(self, path: str) -> bool:
        return path in self._config_files or _SECRET.search(path) is not None
