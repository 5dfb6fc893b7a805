"""Which tests a change can break, and the commands that run them."""

import os
import shlex
from collections import defaultdict
from pathlib import PurePath

from agent_server.code.dependencies import of_same_languages, unresolved
from agent_server.code.graph import EVERY
from agent_server.code.languages import language_of
from agent_server.code.project import Project, capped
from agent_server.code.resolving.layout import Layout, strings, table
from agent_server.errors import BadInput

_MOST_LISTED = 300
_MOST_ARGUMENTS = 40
_LIMIT = "This follows imports. It misses a test that only starts the code as a program."
# family: the files that mark a project, each with what runs the tests there
_RUNNERS = {
    "python": dict.fromkeys(("pyproject.toml", "pytest.ini", "setup.cfg", ""), "python -m pytest"),
    "javascript": {"package.json": "npm test --", "": "node --test"},
    "go": {"go.mod": "go test", "": "go test"},
    "rust": {"Cargo.toml": "cargo test"},
    "java": {
        "pom.xml": "mvn test", "build.gradle": "gradle test", "build.gradle.kts": "gradle test"
    },
    "csharp": {"": "dotnet test"},
    "ruby": {".rspec": "bundle exec rspec", "Gemfile": "bundle exec rake test"},
    "php": {"composer.json": "vendor/bin/phpunit"},
    "lua": {".busted": "busted"},
}  # fmt: skip
_SCRIPT_RUNNERS = {"vitest": "npx vitest run", "jest": "npx jest", "mocha": "npx mocha"}


def affected(project: Project, files: list[str]) -> str:
    if not files:
        raise BadInput("Give the changed files in `files`.")
    deleted = [each for each in files if language_of(each) and not os.path.lexists(each)]
    graph = project.graph_with(deleted) if deleted else project.graph
    starts = {each: project.below(each) or [each] * (each in graph.users) for each in files}
    changed = [path for paths in starts.values() for path in paths]
    tests = [each for each in graph.dependents(changed, EVERY) if project.is_test(each)]
    notes = [_LIMIT, unresolved(project, of_same_languages(project, changed), graph)]
    if unknown := [each for each, paths in starts.items() if not paths]:
        what = "missing, ignored, or not in a language that is covered"
        notes.insert(0, f"Cannot tell for {project.listed(unknown)}: {what}. Run all the tests.")
    if not tests:
        return project.report(["No test file imports that."] * bool(changed), *notes)
    listed = capped([f"  {project.show(each)}" for each in tests], _MOST_LISTED, "")
    lines = [f"{len(tests)} test file(s), nearest first:", *listed, *_commands(project, tests)]
    return project.report(lines, *notes)


def _commands(project: Project, tests: list[str]) -> list[str]:
    layout = Layout(project.root, project.files, project.others)
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    unknown = []
    for test in tests:
        family = project.language(test).family
        if found := _runner(layout, family, test):
            groups[family, *found].append(test)
        else:
            unknown.append(test)
    lines = []
    for (family, folder, runner), paths in groups.items():
        inside = [os.path.relpath(each, folder) for each in paths]
        line = f"{runner} {shlex.join(_arguments(family, runner, inside))}".strip()
        there = shlex.quote(_as_operand(os.path.relpath(folder, project.cwd)))
        lines.append(f"Run: {line}" if folder == project.cwd else f"Run: (cd {there} && {line})")
    return lines + [f"No test command is known for {project.listed(unknown)}."] * bool(unknown)


def _runner(layout: Layout, family: str, test: str) -> tuple[str, str] | None:
    """The folder to run it in, and the command."""
    runners = _RUNNERS.get(family, {})
    for folder in layout.upwards(os.path.dirname(test)):
        for marker in (each for each in runners if f"{folder}/{each}" in layout.paths):
            if marker == "package.json":
                return folder, _script_runner(layout, folder) or runners[marker]
            return folder, runners[marker]
    return (layout.root, runners[""]) if "" in runners else None


def _script_runner(layout: Layout, folder: str) -> str | None:
    for each in layout.upwards(folder):
        data = layout.data(f"{each}/package.json")
        named = " ".join(strings(table(data, "scripts").get("test"))).split()
        for name in (*named, *table(data, "devDependencies")):
            if name in _SCRIPT_RUNNERS:
                return _SCRIPT_RUNNERS[name]
    return None


def _arguments(family: str, runner: str, paths: list[str]) -> list[str]:
    """With none, it runs all the tests there."""
    names = sorted({PurePath(each).stem for each in paths})
    if family == "rust":
        apart = all(os.path.dirname(each) == "tests" for each in paths)
        return [f"--test={name}" for name in names] if apart else []
    if family == "go" or len(paths) > _MOST_ARGUMENTS:
        paths = sorted({os.path.dirname(each) or "." for each in paths})
    if family == "go":
        return (
            ["./..."]
            if len(paths) > _MOST_ARGUMENTS
            else [f"./{p}".removesuffix("/.") for p in paths]
        )
    if len(paths) > _MOST_ARGUMENTS or "rake" in runner:
        return []
    if family in ("java", "csharp"):
        filters = {
            "mvn": [f"-Dtest={','.join(names)}"],
            "gradle": [f"--tests={name}" for name in names],
            "dotnet": ["--filter", "|".join(names)],
        }
        return filters[runner.split()[0]] * (len(names) <= _MOST_ARGUMENTS)
    return [*map(_as_operand, paths)]


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path
