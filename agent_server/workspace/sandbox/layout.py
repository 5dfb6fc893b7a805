"""Turn the gate's view of paths into what a sandboxed command may see and write."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from agent_server.errors import ToolError
from agent_server.policy.gate import Gate
from agent_server.policy.paths import (
    AGENT_SETTINGS,
    entries_below,
    holds_credentials,
    is_within,
    may_be_protected,
)
from agent_server.workspace.git import tracked
from agent_server.workspace.sandbox.backend import Confinement

_SURVEY_SECONDS = 5
_MAX_PROTECTED = 1000
# Folder in the home: the program that needs it. Not all of ~/.cache, where shells keep scripts.
_CACHES = {
    ".cache/pip": "pip",
    ".cache/uv": "uv",
    ".cache/pypoetry": "poetry",
    ".npm": "npm",
    ".cache/yarn": "yarn",
    ".local/share/pnpm/store": "pnpm",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    ".cache/go-build": "go",
    "go/pkg": "go",
    ".m2/repository": "mvn",
    ".gradle/caches": "gradle",
    ".cache/ccache": "ccache",
}
_MAC_CACHES = ("pip", "pypoetry", "Yarn", "go-build")
# What in a git folder can make git run a program.
_GIT_SETTINGS = ("config", "config.worktree", "commondir", "hooks")


class Layout:
    """Looks through the workspace once, in a thread; each command then gets a quick recheck."""

    def __init__(self, gate: Gate, env: Mapping[bytes, bytes]) -> None:
        self.paths = gate.paths
        self._caches = list(_caches(gate.paths.homes[-1], os.fsdecode(env.get(b"PATH", b""))))
        guards = [rule for scope in gate.scopes for rule in (*scope.deny, *scope.ask)]
        by_rule = [rule for rule in guards if rule.tool in ("read", "edit", "write", "patch")]
        self._suspects = {*gate.paths.stores, *gate.paths.hook_files}
        self._suspects.update(filter(None, (rule.named_path(gate.places) for rule in by_rule)))
        self._suspects.update(os.path.join(home, ".npmrc") for home in gate.paths.homes)
        self._repositories: set[str] = set()
        self._committed: set[str] = set()
        for root in gate.paths.roots:
            found = self._survey(gate, root, every_name=bool(by_rule))
            self._suspects |= found
            secrets = [path for path in found if gate.paths.is_secret(path)]
            self._committed |= tracked(Path(root), secrets[:_MAX_PROTECTED], env)

    def confinement(self, gate: Gate, runs_git: bool) -> Confinement:
        roots, cwd = gate.paths.roots, str(gate.places.cwd)
        suspects, repositories = set(self._suspects), set(self._repositories)
        for folder in {*roots, cwd}:
            for name in filter(may_be_protected, _names_in(folder)):
                (repositories if name == ".git" else suspects).add(os.path.join(folder, name))
        existing = {os.path.realpath(path) for path in suspects if os.path.exists(path)}
        # Git holds a committed file's content anyway, and would take a hidden one for changed.
        # Committed private keys are tests' fixtures.
        shown = {path for path in self._committed if runs_git or holds_credentials(path)}
        hidden = {path for path in existing - shown if gate.protects("read", path)}
        git_folders = {folder for path in repositories for folder in _git_folders(path)}
        writable = [*roots, *self._caches, *git_folders]
        read_only = {path for path in existing - hidden if gate.protects("write", path)}
        read_only.update(path for folder in git_folders for path in _git_settings(folder))
        read_only.update(filter(os.path.isfile, repositories))
        read_only = {path for path in read_only if is_within(path, writable)}
        read_only.update(filter(os.path.isdir, [gate.paths.output]))
        if len(hidden) + len(read_only) > _MAX_PROTECTED:
            raise ToolError(f"The sandbox cannot protect over {_MAX_PROTECTED:,} separate paths.")
        return Confinement(
            gate.places.cwd,
            Path(gate.paths.temporary),
            [*filter(os.path.isdir, gate.paths.homes)],
            [*filter(os.path.isdir, writable)],
            sorted(read_only),
            sorted(hidden),
        )

    def _survey(self, gate: Gate, root: str, every_name: bool) -> set[str]:
        found: set[str] = set()
        for entry in entries_below(root, _SURVEY_SECONDS, pruned=found):
            if entry.name == ".git":
                self._repositories.add(entry.path)
            elif (every_name or may_be_protected(entry.name)) and gate.protects(
                "write", entry.path
            ):
                found.add(entry.path)
        return found


def must_stay_absent(confinement: Confinement, roots: list[str]) -> list[str]:
    """Settings that do not exist yet. Nothing can be mounted there, so they are checked after."""
    folders = {*roots, str(confinement.cwd)}
    paths = [os.path.join(folder, name) for folder in folders for name in AGENT_SETTINGS]
    git_folders = (path for path in confinement.writable if os.path.isfile(f"{path}/HEAD"))
    paths += (os.path.join(folder, name) for folder in git_folders for name in _GIT_SETTINGS)
    return [path for path in paths if not os.path.lexists(path)]


def _names_in(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return os.listdir(folder)
    return []


def _caches(home: str, search_path: str) -> Iterator[str]:
    for name, program in _CACHES.items():
        if shutil.which(program, path=search_path):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.join(home, name), exist_ok=True)
    names = (*_CACHES, *(f"Library/Caches/{name}" for name in _MAC_CACHES))
    yield from filter(os.path.isdir, (os.path.realpath(os.path.join(home, n)) for n in names))


def _git_folders(dot_git: str) -> list[str]:
    """A worktree's or submodule's `.git` is a file, which is believed only if it is vouched for."""
    if not os.path.isfile(dot_git):
        return [dot_git] * (os.path.isdir(dot_git) and not os.path.islink(dot_git))

    def pointer(file: str) -> str:
        named = Path(file).read_text(errors="replace").removeprefix("gitdir:").strip()
        return os.path.realpath(os.path.join(os.path.dirname(file), named))

    with contextlib.suppress(OSError, ValueError):
        own = pointer(dot_git)
        parent, is_module, _ = own.partition("/.git/modules/")
        if is_module and is_within(dot_git, [parent]):
            return [own]
        if (
            pointer(f"{own}/gitdir") == dot_git
            and os.path.basename(os.path.dirname(own)) == "worktrees"
        ):
            return [own, os.path.dirname(os.path.dirname(own))]
    return []


def _git_settings(folder: str) -> list[str]:
    if os.path.isdir(f"{folder}/objects"):
        with contextlib.suppress(OSError):
            os.mkdir(f"{folder}/hooks")  # so that it can be made read-only
    others = (f"{folder}/worktrees/{name}" for name in _names_in(f"{folder}/worktrees"))
    paths = (f"{each}/{name}" for each in (folder, *others) for name in _GIT_SETTINGS)
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]
