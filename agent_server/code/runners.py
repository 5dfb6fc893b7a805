"""The commands that run some test files, as each project runs its tests."""

import os
import re
import shlex
from collections import defaultdict
from pathlib import Path, PurePath

from agent_server.code.manifests import scripts, tables
from agent_server.code.project import Project
from agent_server.code.resolving.layout import Layout, strings, table

_MOST_ARGUMENTS = 40
_PYTEST_FILES = ("pytest.ini", "conftest.py", "pyproject.toml", "setup.cfg", "tox.ini")
_PYTHON_MARKERS = ("manage.py", "pyproject.toml", "pytest.ini", "setup.cfg", "")
# family: the files that mark a project, each with what runs the tests there
_RUNNERS = {
    "python": dict.fromkeys(_PYTHON_MARKERS, "pytest"),
    "javascript": {"package.json": "npm", "": "node --test"},
    "go": {"go.mod": "go test", "": "go test"},
    "rust": {"Cargo.toml": "cargo test"},
    "java": {"pom.xml": "mvn test", "build.gradle": "gradle", "build.gradle.kts": "gradle"},
    "csharp": {"": "dotnet test"},
    "ruby": {".rspec": "bundle exec rspec", "Gemfile": "bundle exec rake test"},
    "php": {"composer.json": "vendor/bin/phpunit"},
    "lua": {".busted": "busted"},
}  # fmt: skip
# One command, whose runner takes files after it.
_TAKES_FILES = re.compile(
    r"[^&|;>]*(?<![\w-])(vitest|jest|mocha|tap|ava|playwright test|(node|tsx) [^&|;>]*--test)"
    r"(?![\w:-])[^&|;>]*"
)
_CALLS_SCRIPT = re.compile(r"(?:p?npm|yarn|bun) (?:run )?([\w:.-]+)")


def commands(project: Project, tests: list[str], changed: list[str]) -> list[str]:
    layout = Layout(project.root, project.files, project.others)
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    unknown = []
    for test in tests:
        if found := _runner(layout, project.language(test).family, test):
            groups[found].append(test)
        else:
            unknown.append(test)
    lines = []
    for (folder, runner), paths in groups.items():
        inside = [os.path.relpath(each, folder) for each in paths]
        only_tests = all(each in paths for each in changed if each.endswith(".rs"))
        line = _command(layout, folder, runner, inside, only_tests)
        there = shlex.quote(_as_operand(os.path.relpath(folder, project.cwd)))
        lines.append(f"Run: {line}" if folder == project.cwd else f"Run: (cd {there} && {line})")
    return lines + [f"No test command is known for {project.listed(unknown)}."] * bool(unknown)


def _runner(layout: Layout, family: str, test: str) -> tuple[str, str] | None:
    """The folder to run it in, and its row of the table."""
    runners = _RUNNERS.get(family, {})
    for folder in layout.upwards(os.path.dirname(test)):
        for marker in (each for each in runners if f"{folder}/{each}" in layout.paths):
            if marker != "package.json" or "test" in _scripts(layout, folder):
                return folder, runners[marker]
    return (layout.root, runners[""]) if "" in runners else None


def _command(layout: Layout, folder: str, runner: str, paths: list[str], only_tests: bool) -> str:
    """Given no files, a runner runs all the tests there."""
    names = sorted({PurePath(each).stem for each in paths})
    folders = sorted({os.path.dirname(each) or "." for each in paths})
    few = len(paths) <= _MOST_ARGUMENTS
    arguments = [*map(_as_operand, paths)] * few
    match runner.split()[0]:
        case "pytest":
            runner = _python(layout, folder)
            if "manage.py" in runner:
                arguments = [each.removesuffix(".py").replace("/", ".") for each in arguments]
            elif not few and len(folders) <= _MOST_ARGUMENTS:
                arguments = [*map(_as_operand, folders)]
        case "npm":
            return _script(layout, folder, arguments)
        case "go":
            arguments = [f"./{each}".removesuffix("/.") for each in folders]
            arguments = arguments if len(folders) <= _MOST_ARGUMENTS else ["./..."]
        case "cargo":  # a change to the crate itself can also break the examples in its comments
            arguments = [f"--test={name}" for name in names] * (only_tests and folders == ["tests"])
        case "mvn":
            arguments = [f"-Dtest={','.join(names)}"] * few
        case "gradle":  # it refuses a filter if one of the projects below has no such test
            runner = f"{scripts.gradle_runner(Path(folder))} test"
            are_its_own = all(each.startswith("src/test/") for each in paths)
            arguments = [f"--tests={name}" for name in names] * (few and are_its_own)
        case "dotnet":
            arguments = ["--filter", "|".join(names)] * few
        case "bundle" if "rake" in runner:
            arguments = []
    return f"{runner} {shlex.join(arguments)}".strip()


def _python(layout: Layout, folder: str) -> str:
    venv = (f"{each}/.venv/bin/python" for each in layout.upwards(folder))
    python = next((os.path.relpath(each, folder) for each in venv if os.path.exists(each)), None)
    manager = tables.python_manager(Path(folder, "pyproject.toml"))
    python = python or f"{manager} run " * bool(manager) + "python"
    settings = (f"{each}/{name}" for each in layout.upwards(folder) for name in _PYTEST_FILES)
    if f"{folder}/manage.py" in layout.paths and not any(
        "pytest" in layout.text(each) for each in settings
    ):
        return f"{python} manage.py test"
    return f"{python} -m pytest"


def _script(layout: Layout, folder: str, files: list[str]) -> str:
    """By the project's own script, which has the runner's options.

    Arguments reach only the last command of a script, so of several the runner's is picked out.
    """
    known, manifest = _scripts(layout, folder), f"{folder}/package.json"
    manager = tables.node_manager(table(layout.data(manifest)), Path(manifest))
    whole = known["test"]
    for name in ("test", *_CALLS_SCRIPT.findall(whole)):
        if found := _TAKES_FILES.fullmatch(known.get(name, "")):
            once = ["--run"] * (found[1] == "vitest" and "run" not in found[0])
            arguments = ["--"] * (manager == "npm" and bool(once + files)) + once + files
            return shlex.join([manager, "run", name, *arguments])
    first = whole.partition("&&")[0].strip()
    if (found := _TAKES_FILES.fullmatch(first)) and first.startswith(found[1]) and files:
        return f"npx {first}{' --run' * (first == 'vitest')} {shlex.join(files)}"
    return f"{manager} run test"


def _scripts(layout: Layout, folder: str) -> dict[str, str]:
    found = table(layout.data(f"{folder}/package.json"), "scripts")
    return {name: " ".join(strings(script))[:1000] for name, script in found.items()}


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path
