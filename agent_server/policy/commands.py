"""Judge a command line part by part. Every part must pass."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from agent_server.policy.gate import HARMLESS, Action, Gate, Verdict
from agent_server.policy.readonly import PLAIN, is_read_only
from agent_server.policy.rules import Rule, literal
from agent_server.policy.shell import WRAPPERS, Command, Script, Word, parse_script

_MAX_EXPANSION = 2000
_MAX_FOLDERS = 32
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:-]*")
# For these, a grant by prefix would be a grant of anything at all.
_GRANTED_EXACTLY = WRAPPERS | {
    *("awk", "chmod", "chown", "cp", "curl", "dd", "kill", "ln", "mv", "node", "perl", "pkill"),
    *("python", "python3", "rm", "rsync", "ruby", "scp", "sed", "source", "ssh", "tee", "wget"),
}


def judge_script(gate: Gate, source: str, mode: str, blanket: Rule | None) -> Iterator[Verdict]:
    """`blanket` is an allow rule for every call of the tool that runs the script."""
    script = parse_script(source)
    folders = _folders(script, gate.places.cwd)
    open_door = f"rule {blanket.text}" if blanket else "yolo mode" if mode == "yolo" else None
    guards = [*gate.rules("deny", "bash"), *gate.rules("ask", "bash")]

    def unseen(why: str, could_be_caught: bool) -> Verdict:
        if verdict := gate.guard(lambda _: (), mode, reads_only=False):
            return verdict
        if open_door and not could_be_caught:
            return Verdict("allow", open_door)
        return Verdict("ask", f"the command cannot be checked: {why}")

    for command in (*script.commands, *script.wrapped):
        words = command.texts

        def catching(action: Action, words: list[str | None] = words) -> list[Rule]:
            return [rule for rule in gate.rules(action, "bash") if rule.catches_command(words)]

        if verdict := gate.guard(catching, mode, reads_only=True):
            yield verdict._replace(reads_only=False)
        elif any(rule.may_catch(words) for rule in guards):
            yield unseen("part of it is known only at run time", True)
    if script.opaque:
        yield unseen(script.opaque, bool(guards))
    for command in script.commands:
        operands = _operands(command, folders)
        reading = [gate.judge_path("bash", "read", path, mode) for path in operands or ()]
        yield from (verdict for verdict in reading if verdict.action == "deny")
        rules = [] if command.has_assignments else gate.rules("allow", "bash")
        rule = next((rule for rule in rules if rule.permits_command(command.texts)), None)
        if operands is not None and _only_reads(command, folders):
            yield from (HARMLESS,) if rule or blanket else reading
        elif verdict := gate.guard(lambda _: (), mode, reads_only=False):
            yield verdict
        elif rule or open_door:
            yield Verdict("allow", f"rule {rule.text}" if rule else str(open_door))
        else:
            yield Verdict("ask", "it runs a command", _grant(command))
    for access, targets in (("read", script.reads), ("write", script.writes)):
        for target in targets:
            if target.text is None or target.is_pattern or folders is None:
                yield unseen("a redirection's target is known only at run time", False)
                continue
            for folder in folders:
                yield gate.judge_path("bash", access, _resolve(folder, target.text), mode)


def _resolve(folder: Path, name: str) -> Path:
    return Path(os.path.realpath(os.path.join(folder, name)))


def _folders(script: Script, cwd: Path) -> list[Path] | None:
    """Every folder that some part may run in, or None if that cannot be known."""
    folders = [cwd]
    for command in script.commands:
        if command.texts[0] in ("cd", "pushd", "popd"):
            name, is_pattern = command.words[-1]
            if len(command.words) != 2 or not name or name.startswith("-") or is_pattern:
                return None
            # The shell resolves `..` before links, unless that leads nowhere.
            both = [path for f in folders for path in (os.path.normpath(f / name), f / name)]
            folders = [*dict.fromkeys([*folders, *(_resolve(cwd, str(path)) for path in both)])]
            if len(folders) > _MAX_FOLDERS:
                return None
    return folders


def _only_reads(command: Command, folders: list[Path] | None) -> bool:
    words = [word.text or "" for word in command.words]
    if command.has_assignments or not is_read_only(words):
        return False
    # A folder made to look like a bare repository brings its own config, and that runs programs.
    above = (p for folder in folders or () for p in (folder, *folder.parents))
    return words[0] != "git" or not any(os.path.isfile(folder / "HEAD") for folder in above)


def _operands(command: Command, folders: list[Path] | None) -> list[Path] | None:
    """The existing files that its arguments may name, or None if that cannot be known."""
    if folders is None or None in command.texts:
        return None
    if command.texts[0] in PLAIN and not any(word.is_pattern for word in command.words):
        return []
    paths: list[Path] = []
    for folder in folders:
        for word in command.words[1:]:
            names = _expand(word, folder)
            if names is None:
                return None
            paths += (_resolve(folder, n) for n in names if os.path.lexists(folder / n))
    return [path for path in paths if str(path) != os.devnull]


def _expand(word: Word, folder: Path) -> list[str] | None:
    text = word.text or ""
    if word.is_pattern:
        names = list(islice(glob.iglob(text, root_dir=folder), _MAX_EXPANSION))
        # Python reads these patterns differently, and a file called `--x` would be an option.
        unlike_bash = re.search(r"\[[:^]|(^|/)\.[*?\[]", text)
        if unlike_bash or len(names) == _MAX_EXPANSION or any(n.startswith("-") for n in names):
            return None
        return [*names, text]
    glued = [text[at:] for at in range(2, min(len(text), 12))] if text.startswith("-") else []
    return [name for name in (text, text.partition("=")[2], text.partition(":")[2], *glued) if name]


def _grant(command: Command) -> tuple[str, ...] | None:
    words = [text for text in command.texts if text is not None and "\n" not in text]
    if command.has_assignments or len(words) < len(command.words):
        return None
    program = re.sub(r"\.\d+$", "", os.path.basename(words[0]))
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
