"""Find a folder's manifests, and say how to build it, what it needs and how it is laid out."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from agent_server.code.credentials import redact
from agent_server.code.documents import read_text
from agent_server.code.languages import language_of
from agent_server.code.manifests import scripts, tables
from agent_server.code.manifests.manifest import Manifest
from agent_server.code.sources import Listing
from agent_server.code.suites import is_for_tests
from agent_server.errors import ToolError

MAX_BYTES = 1 << 20
READERS: dict[str, Callable[[str, Path], Manifest]] = {
    **dict.fromkeys(("Makefile", "makefile", "GNUmakefile"), scripts.make),
    "CMakeLists.txt": scripts.cmake,
    "meson.build": scripts.meson,
    **dict.fromkeys(("build.gradle", "build.gradle.kts"), scripts.gradle),
    "go.mod": scripts.go,
    "package.json": tables.npm,
    "Cargo.toml": tables.cargo,
    "pyproject.toml": tables.pyproject,
}
_NOT_COVERED = re.compile(
    r"pom\.xml|Gemfile|composer\.json|setup\.(py|cfg)|requirements.*\.txt|Pipfile|.*\.csproj"
    r"|BUILD(\.bazel)?|[jJ]ustfile|Taskfile\.ya?ml|configure\.ac|deno\.jsonc?|mix\.exs|Package\.swift"
    r"|Makefile\.(am|in)|libs\.versions\.toml|Rakefile|.*\.gemspec"
)
_CONVENTIONS = re.compile(
    r"\.editorconfig|\.?(eslint|prettier|biome|ruff|rustfmt|clippy|clang-|golangci|rubocop|stylua"
    r"|pre-commit|tsconfig|jest\.|vitest\.|pytest\.|tox\.|mypy\.|gitlab-ci).*|(CONTRIBUTING|AGENTS)\.md"
)
_MOST_READ = 300
_MOST_LINES = 150
_MOST_ROWS = 40
_MOST_FOLDERS = 15


def reader_of(path: str) -> Callable[[str, Path], Manifest] | None:
    folder, name = os.path.split(path)
    if name.removesuffix(".kts") == f"{os.path.basename(folder)}.gradle":  # named for its project
        return scripts.gradle
    return READERS.get(name)


def describe_project(mode: str, listing: Listing, start: Path, cwd: Path, name: str | None) -> str:
    def shown(path: str) -> str:
        return "." if path == str(cwd) else path.removeprefix(f"{cwd}/")

    files = sorted(listing.sources + listing.others, key=lambda path: path.count("/"))
    found = [path for path in files if reader_of(path)]
    empty: list[str] = []
    lines, notes, left = list[str](), [*listing.notes], found[_MOST_READ:]
    for path in found[:_MOST_READ]:
        if len(lines) > _MOST_LINES:
            left.append(path)
            continue
        reader = reader_of(path)
        assert reader
        try:
            manifest = reader(read_text(Path(path), MAX_BYTES), Path(path))
        except (ToolError, OSError) as error:
            notes.append(f"Cannot read {shown(path)}: {error}")
            continue
        rows = [*_rows(mode, manifest, name)]
        most = _MOST_LINES * 2 if len(found) == 1 else _MOST_ROWS
        if not rows and mode != "scaffold" and len(found) > 1:
            empty += [path] * (not name)
        elif rows or not name:
            lines.append(
                f"{shown(path)}: {' '.join(filter(None, (manifest.system, manifest.name)))}"
            )
            lines += rows[:most] or ["  none"] * (mode != "scaffold")
            lines += [f"  [{len(rows) - most:,} more. Give this path, or a name.]"] * (
                len(rows) > most
            )
    if empty:
        lines.append(f"None declared in: {_some([*map(shown, empty)])}")
    if not lines:
        what = (
            "Nothing in the manifests has that name." if found and name else "No manifest was read."
        )
        lines.append(f"{what} Those covered are {', '.join(READERS)}.")
    if mode == "scaffold":
        lines += _layout(listing.sources, files, str(start), shown)
    others = [path for path in files if _NOT_COVERED.fullmatch(os.path.basename(path))]
    for what, paths in (("More manifests, not shown", left), ("Not covered", others)):
        notes += [f"{what}: {_some([*map(shown, paths)])}"] * bool(paths)
    return "\n".join(redact(line, 400) for line in [*lines, *(f"[{n}]" for n in notes[:20])])


def _rows(mode: str, manifest: Manifest, name: str | None) -> Iterator[str]:
    if mode == "build":
        rows = [(t.command, t.about and f": {t.about}", t.line) for t in manifest.tasks]
    elif mode == "deps":
        ranked = sorted(manifest.dependencies, key=lambda each: each.group == "indirect")
        rows = [
            (d.name, f" {d.version}".rstrip() + (d.group and f" [{d.group}]"), d.line)
            for d in ranked
        ]
    else:
        rows = []
    if mode != "deps" and not name:
        yield from (f"  {fact} = {value}" for fact, value in manifest.facts.items() if value)
    for subject, rest, line in rows:
        if mode == "build" and "${" in subject:
            rest += ", named by a variable"
        if not name or name.lower() in subject.lower():
            said = redact(" ".join(f"{subject}{rest}".split()))
            yield f"  {said}{f' (line {line})' * bool(line)}"


def _layout(
    sources: list[str], files: list[str], start: str, shown: Callable[[str], str]
) -> Iterator[str]:
    """Where code and tests of each language are, and a file there to take as a pattern."""
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for path in sources:
        below, language = path.removeprefix(start), language_of(path)
        folder = start + "/".join(below.split("/")[:-1][:3])
        groups[
            folder, language.title if language else "", "test" if is_for_tests(below) else "source"
        ].append(path)
    yield "Layout:" if groups else "There is no source code in a language that is covered."
    largest = sorted(groups, key=lambda group: -len(groups[group]))
    tests = [group for group in largest if group[2] == "test"][:3]
    chosen = {*largest[:_MOST_FOLDERS], *tests}
    for folder, title, kind in sorted(chosen):
        paths = groups[folder, title, kind]
        suffix = Counter(os.path.splitext(path)[1] for path in paths).most_common(1)[0][0]
        usual = [p for p in paths if p.endswith(suffix) and "/__" not in p[p.rfind("/") :]] or paths
        example = shown(usual[len(usual) // 2])
        yield f"  {shown(folder)}: {len(paths):,} {title} {kind} file(s), such as {example}"
    if len(groups) > len(chosen):
        yield f"  [{len(groups) - len(chosen):,} smaller folders. Narrow the path.]"
    rules = [
        shown(path)
        for path in files
        if _CONVENTIONS.fullmatch(os.path.basename(path)) or "/.github/workflows/" in path
    ]
    if rules:
        yield f"Conventions and checks: {_some(rules)}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + f", and {len(names) - 10:,} more" * (len(names) > 10)
