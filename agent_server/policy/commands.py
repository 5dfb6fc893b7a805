"""Judge a command line part by part. Every part must pass."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent_server.policy import hosts, operands
from agent_server.policy.gate import HARMLESS, Access, Gate, Verdict
from agent_server.policy.paths import entries_below, may_be_protected
from agent_server.policy.readonly import LISTERS, is_read_only, takes_any_arguments
from agent_server.policy.rules import Rule, literal
from agent_server.policy.shell import WRAPPERS, Command, Word, parse_script

_SWEEP_SECONDS = 0.04  # this runs on the event loop
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:-]*")
# For these, a grant by prefix would be a grant of anything at all.
_GRANTED_EXACTLY = WRAPPERS | {
    *("awk", "chmod", "chown", "cp", "curl", "dd", "kill", "ln", "mv", "node", "perl", "pkill"),
    *("python", "python3", "rm", "rsync", "ruby", "scp", "sed", "source", "ssh", "tee", "wget"),
}


class ScriptJudge:
    def __init__(self, gate: Gate, source: str, blanket: Verdict | None) -> None:
        """`blanket` is an allow rule's verdict on every call of the tool that runs the script."""
        self._gate, self._blanket = gate, blanket
        self._script = parse_script(source)
        self._folders = operands.folders_of(self._script, str(gate.places.cwd))
        free = "yolo mode" if gate.mode == "yolo" else gate.sandboxed and "auto mode, sandboxed"
        self._open_door = blanket or (Verdict("allow", free) if free else None)

    def verdicts(self) -> Iterator[Verdict]:
        script = self._script
        for command in (*script.commands, *script.wrapped):
            yield from self._against_rules(command.texts)
        if script.opaque:
            guarded = script.may_hide_commands and self._is_guarded([None])
            yield self._unseen(script.opaque, guarded)
        for command in script.commands:
            yield from self._judge_command(command)
        for target in script.reads:
            yield from self._judge_redirection("read", target)
        for target in script.writes:
            yield from self._judge_redirection("write", target)

    def _against_rules(self, words: list[str | None]) -> Iterator[Verdict]:
        if verdict := self._gate.guard(
            lambda r: r.tool == "bash" and r.catches_command(words), True
        ):
            yield verdict._replace(reads_only=False)
        elif self._is_guarded(words):
            yield self._unseen("part of it is known only at run time", guarded=True)

    def _is_guarded(self, words: list[str | None]) -> bool:
        def may_catch(rule: Rule) -> bool:
            return rule.tool == "bash" and rule.may_catch(words)

        return bool(self._gate.find("deny", may_catch) or self._gate.find("ask", may_catch))

    def _unseen(self, why: str, guarded: bool = False) -> Verdict:
        asking = Verdict("ask", f"the command cannot be checked: {why}")
        return self._in_plan_mode() or (not guarded and self._open_door) or asking

    def _in_plan_mode(self) -> Verdict | None:
        return self._gate.guard(lambda _: False, reads_only=False)

    def _judge_command(self, command: Command) -> Iterator[Verdict]:
        gate, words = self._gate, [word.text or "" for word in command.words]
        named = operands.operands_of(command, self._folders)
        reading = [self._judge_path("read", path, words[0] in LISTERS) for path in named.paths]
        permitted = self._blanket or gate.allowed(lambda rule: _permits(rule, command))
        if (named.complete or takes_any_arguments(words[0])) and self._only_reads(command, words):
            yield HARMLESS
            yield from (verdict for verdict in reading if not permitted or _is_grave(verdict))
            yield from () if gate.sandboxed else self._protected_below(words, named.paths)
            return
        yield from filter(_is_grave, reading)
        for host in [] if gate.sandboxed else hosts.named_in(words):
            verdict = gate.judge_host(host)
            by_rule = verdict.action == "deny" or (verdict.action == "ask" and not verdict.grants)
            if by_rule or (gate.untrusted and not hosts.is_local(host)):
                yield verdict
        asking = Verdict("ask", "it runs a command", _grant(command))
        yield self._in_plan_mode() or permitted or self._open_door or asking

    def _judge_redirection(self, access: Access, target: Word) -> Iterator[Verdict]:
        if target.text is None or target.is_pattern or not self._folders.complete:
            yield self._unseen("a redirection's target is known only at run time")
        for folder in self._folders.paths if target.text else ():
            yield self._judge_path(access, operands.resolve(folder, target.text or ""))

    def _judge_path(self, access: Access, path: str, names_only: bool = False) -> Verdict:
        """Asks marked `advice` are about a protected path, which no rule for commands covers."""
        gate = self._gate
        verdict = gate.judge_path("bash", access, path)
        if verdict.action != "ask":
            return verdict
        if names_only and gate.paths.is_inside(path, reading=True):
            return HARMLESS
        if names_only or not gate.protects(access, path):
            return (self._open_door or verdict) if gate.sandboxed else verdict
        verdict = verdict._replace(advice="That path is protected.")
        if not gate.sandboxed:
            return verdict
        reason = f"{verdict.reason}, so this would run outside the sandbox"
        return verdict._replace(reason=reason, grants=None, leaves_sandbox=True)

    def _protected_below(self, words: list[str], paths: list[str]) -> Iterator[Verdict]:
        """`grep -r` names a folder, but reads the files in it."""
        if not operands.searches_folders(words):
            return
        gate = self._gate
        by_rule = any(gate.find(a, lambda rule: rule.tool == "read") for a in ("deny", "ask"))
        folders = [*filter(os.path.isdir, paths)]
        positional = [word for word in words[1:] if not word.startswith("-")]
        last = (os.path.join(folder, words[-1]) for folder in self._folders.paths)
        if len(positional) < 2 or not any(map(os.path.lexists, last)):
            folders += self._folders.paths  # it names no place, so it searches where it runs
        for folder in folders:
            for entry in entries_below(folder, _SWEEP_SECONDS, set()):
                suspect = (by_rule or may_be_protected(entry.name)) and entry.is_file()
                if (
                    suspect
                    and operands.sweeps_up(words, entry.name)
                    and gate.protects("read", entry.path)
                ):
                    reason = f"the search would read {entry.path}, which is protected"
                    yield Verdict("ask", reason, None, True, advice="Use the grep tool.")
                    return

    def _only_reads(self, command: Command, words: list[str]) -> bool:
        if command.has_assignments or not is_read_only(words):
            return False
        # A folder made to look like a bare repository brings its own config, which runs programs.
        above = (p for folder in self._folders.paths for p in Path(folder, "x").parents)
        return words[0] != "git" or not any(os.path.isfile(folder / "HEAD") for folder in above)


def is_covered(source: str, rules: Sequence[Rule]) -> bool:
    """Whether these rules permit every part of it, and it has nothing but those parts."""
    script = parse_script(source)
    permitted = (any(_permits(rule, command) for rule in rules) for command in script.commands)
    return not script.opaque and not script.writes and bool(rules) and all(permitted)


def hosts_fetched(source: str) -> list[str]:
    """The outside hosts that it names to a program which prints what it downloads."""
    script = parse_script(source)
    fetching = (c for c in (*script.commands, *script.wrapped) if c.program in ("curl", "wget"))
    named = [hosts.named_in(filter(None, command.texts)) or ["the web"] for command in fetching]
    return [host for names in named for host in names if not hosts.is_local(host)]


def _permits(rule: Rule, command: Command) -> bool:
    return (
        rule.tool == "bash" and not command.has_assignments and rule.permits_command(command.texts)
    )


def _is_grave(verdict: Verdict) -> bool:
    return verdict.action == "deny" or bool(verdict.advice)


def _grant(command: Command) -> tuple[str, ...] | None:
    words = [text for text in command.texts if text is not None and "\n" not in text]
    if command.has_assignments or len(words) < len(command.words):
        return None
    program = re.sub(r"\.\d+$", "", command.program)
    second, third = [*words[1:3], "", ""][:2]
    if second in ("-m", "run", "exec") and _SUBCOMMAND.fullmatch(third):
        size = 3
    elif program in _GRANTED_EXACTLY or is_read_only(words[:1]) or second in ("run", "exec"):
        size = None
    elif _SUBCOMMAND.fullmatch(second):
        size = 2
    else:
        size = None if program in ("git", "npm", "npx", "docker", "uv") else 1
    pattern = shlex.join(map(literal, words[:size]))
    return (f"bash({pattern}{':*' if size else ''})",)
