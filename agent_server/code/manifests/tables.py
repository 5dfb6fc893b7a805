"""Manifests that are data: package.json, Cargo.toml and pyproject.toml."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_server.code.documents import Malformed, parse_json, parse_toml
from agent_server.code.manifests.manifest import Dependency, Manifest, Task

_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
_PYTHON_TOOLS = {
    "pytest": "pytest", "ruff": "ruff check", "mypy": "mypy", "pyright": "pyright",
    "black": "black --check .", "tox": "tox",
}  # fmt: skip
_REQUIREMENT = re.compile(r"\s*+([\w.-]*+)\s*+(.*)", re.DOTALL)
_KEY = re.compile(r"""\s*+(?:\[[^]\n]*\.)?["']?([\w@/:.-]++)""")


def npm(text: str, path: Path) -> Manifest:
    if not isinstance(data := parse_json(text), dict):
        raise Malformed("It should be an object.")
    lines, runner = _Lines(text), node_manager(data, path)
    tasks = [Task(f"{runner} install")] + [
        Task(f"{runner} run {shlex.quote(name)}", str(script), lines.of(name, "scripts"))
        for name, script in _table(data, "scripts").items()
    ]
    dependencies = [
        Dependency(name, str(version), key[:-12], lines.of(name, key))
        for key in ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
        for name, version in _table(data, key).items()
    ]
    members = data.get("workspaces")
    facts = {
        "module type": data.get("type"),
        "node": _table(data, "engines").get("node"),
        "members": members.get("packages") if isinstance(members, dict) else members,
    }
    return Manifest(runner, str(data.get("name") or ""), tasks, dependencies, _facts(facts))


def cargo(text: str, path: Path) -> Manifest:
    data, lines = parse_toml(text), _Lines(text)
    package, everywhere = _table(data, "package"), " --workspace" * ("workspace" in data)
    tasks = [Task(f"cargo {verb}{everywhere}") for verb in ("build", "test", "clippy")]
    tasks += [Task("cargo run")] * (path.parent / "src/main.rs").exists()
    for kind, verb in {"bin": "run", "example": "run", "bench": "bench"}.items():
        names = (str(each.get("name")) for each in _list(data, kind) if isinstance(each, dict))
        tasks += (Task(f"cargo {verb} --{kind} {shlex.quote(name)}") for name in names)
    scopes = {"": data, "workspace": _table(data, "workspace")}
    scopes |= {name: _table(data, "target", name) for name in _table(data, "target")}
    dependencies = [
        Dependency(name, _version(spec), f"{key[:-13]} {scope}".strip(), lines.of(name, key))
        for scope, table in scopes.items()
        for key in ("dependencies", "dev-dependencies", "build-dependencies")
        for name, spec in _table(table, key).items()
    ]
    facts = {key: package.get(key) for key in ("edition", "rust-version")}
    facts["features"] = [*_table(data, "features")]
    facts["members"] = _table(data, "workspace").get("members")
    return Manifest("Cargo", str(package.get("name", "")), tasks, dependencies, _facts(facts))


def pyproject(text: str, path: Path) -> Manifest:
    data, lines = parse_toml(text), _Lines(text)
    project, tools, poetry = (
        _table(data, "project"),
        _table(data, "tool"),
        _table(data, "tool", "poetry"),
    )
    runner = python_manager(path) or "poetry" * bool(poetry)
    run = f"{runner} run " * bool(runner)
    dependencies = [*_python_dependencies(data, lines)]
    used = {*tools, *(each.name.lower() for each in dependencies if each.group)}
    tasks = [Task({"uv": "uv sync", "": "pip install -e ."}.get(runner, f"{runner} install"))]
    tasks += (Task(run + command) for name, command in _PYTHON_TOOLS.items() if name in used)
    for prefix, scripts in (
        (run, _table(project, "scripts") | _table(poetry, "scripts")),
        ("pdm run ", _table(tools, "pdm", "scripts")),
        ("hatch run ", _table(tools, "hatch", "envs", "default", "scripts")),
        (f"{run}poe ", _table(tools, "poe", "tasks")),
    ):
        tasks += (
            Task(
                prefix + shlex.quote(k),
                str(v),
                lines.of(k, "tasks" if "poe " in prefix else "scripts"),
            )
            for k, v in scripts.items()
        )
    facts = {
        "python": project.get("requires-python"),
        "backend": _table(data, "build-system").get("build-backend"),
        "computed at build time": project.get("dynamic"),
    }
    name = str(project.get("name") or poetry.get("name", ""))
    return Manifest("pyproject", name, tasks, dependencies, _facts(facts))


def _python_dependencies(data: dict[str, Any], lines: "_Lines") -> Iterator[Dependency]:
    groups = [("", "dependencies", _table(data, "project"))]
    groups += [("build", "requires", _table(data, "build-system"))]
    groups += [("dev", "dev-dependencies", _table(data, "tool", "uv"))]
    for table in (
        _table(data, "project", "optional-dependencies"),
        _table(data, "dependency-groups"),
    ):
        groups += [(group, group, table) for group in table]
    for group, key, table in groups:
        for each in _list(table, key):
            if isinstance(each, str) and (found := _REQUIREMENT.match(each)):
                yield Dependency(found[1], found[2], group, lines.of(found[1], key))
    poetry = _table(data, "tool", "poetry")
    tables = {"": _table(poetry, "dependencies"), "dev": _table(poetry, "dev-dependencies")}
    tables |= {
        name: _table(poetry, "group", name, "dependencies") for name in _table(poetry, "group")
    }
    for group, table in tables.items():
        for name, spec in table.items():
            yield Dependency(name, _version(spec), group, lines.of(name, "dependencies"))


class _Lines:
    """The parsers keep no places, so a name is looked up among the words that start a line."""

    def __init__(self, text: str) -> None:
        self._places: dict[str, list[int]] = {}
        for number, line in enumerate(text.split("\n"), 1):
            start = _KEY.match(line[:300].replace("[", " ", not line.count(".")))
            quoted = re.findall(r"""["']([\w@/:.-]++)""", line[:1000])
            for name in {*quoted, *([start[1], start[1].partition(".")[0]] if start else [])}:
                self._places.setdefault(name, []).append(number)

    def of(self, name: str, section: str) -> int:
        places, first = self._places.get(name, [0])[:50], self._places.get(section, [0])[0]
        return next((number for number in places if number >= first), places[-1])


def _table(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        if not isinstance(data := data.get(key) or {}, dict):
            raise Malformed(f"`{key[:50]}` should map names to values.")
    return data


def _list(data: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(found := data.get(key, []), list):
        raise Malformed(f"`{key[:50]}` should be a list.")
    return found


def _version(spec: object) -> str:
    if not isinstance(spec, dict):
        return str(spec)
    shown = [str(spec["version"])] if "version" in spec else []
    shown += (
        f"{key} {spec[key]}" for key in ("package", "path", "git", "rev", "tag") if key in spec
    )
    return ", ".join(shown + [key for key in ("workspace", "optional") if spec.get(key)])


def _facts(facts: dict[str, Any]) -> dict[str, str]:
    return {
        name: ", ".join(map(str, value)) if isinstance(value, list) else _version(value)
        for name, value in facts.items()
        if value
    }


def node_manager(manifest: dict[str, Any], path: Path) -> str:
    declared = str(manifest.get("packageManager", "")).partition("@")[0]
    is_known = declared in ("npm", *_NODE_LOCKS.values())
    return declared if is_known else _runner(path, _NODE_LOCKS) or "npm"


def python_manager(path: Path) -> str:
    return _runner(path, _PYTHON_LOCKS)


def _runner(path: Path, locks: dict[str, str]) -> str:
    """A workspace keeps one lock file, at its top."""
    for folder in path.parents:
        if found := next((name for lock, name in locks.items() if (folder / lock).exists()), ""):
            return found
        if (folder / ".git").exists() or (folder / "package-lock.json").exists():
            break
    return ""
