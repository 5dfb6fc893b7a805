"""Find files by name and by content."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from a3s_acp.shapes import AtLeast
from agent_server.errors import ToolError
from agent_server.session.tool import Result, ToolContext, reads, relative, tool
from agent_server.workspace import disk

if TYPE_CHECKING:
    from agent_server.workspace.search import Search

_MAX_FILES = 300
_MAX_LINES = 250


@tool("search", "Find {pattern}", reads("path"))
async def glob(
    ctx: ToolContext,
    pattern: Annotated[str, "Such as src/**/*.{ts,tsx}; a bare *.py matches at any depth"],
    path: Annotated[Path, "Folder to search"] = Path(),
) -> Result:
    """Find files by name, leaving out those that git ignores."""
    search = search_below(ctx, path, pattern)
    found = await search.files(_MAX_FILES)
    return _report(
        [relative(name, ctx.session.places.cwd) for name in found], search, _hints(path, pattern)
    )


@tool("search", "Search for {pattern}", reads("path"), renamed={"ignore_case": "-i"})
async def grep(
    ctx: ToolContext,
    pattern: Annotated[str, "Regular expression"],
    path: Annotated[Path, "File or folder"] = Path(),
    glob: Annotated[str | None, "Only these files, such as *.py"] = None,
    context: Annotated[int, AtLeast(0), "Lines around each match"] = 0,
    ignore_case: Annotated[bool, "Ignore case"] = False,
) -> Result:
    """Search file contents line by line, leaving out files that git ignores. Gives
    path:line:text."""
    search = search_below(ctx, path, glob)
    hits = await search.lines(pattern, ignore_case, min(context, 50), _MAX_LINES)
    lines = [
        (":" if hit.is_match else "-").join(
            (relative(hit.path, ctx.session.places.cwd), str(hit.line), hit.text)
        )
        for hit in hits
    ]
    return _report(lines, search, _hints(path, glob, pattern))


def search_below(ctx: ToolContext, path: Path, pattern: str | None) -> "Search":
    from agent_server.workspace.processes import env_outside
    from agent_server.workspace.search import Search

    session = ctx.session
    if not path.exists():
        raise disk.missing(path)
    if not path.is_dir():
        with disk.open_regular(path) as file:
            disk.refuse_binary(path, file.read(8192))
    if pattern and pattern.startswith(("/", "../", "~/")) and not pattern.startswith(f"{path}/"):
        raise ToolError("The pattern is matched below `path`. Put the folder in `path`.")

    gate = session.gate

    def shows(found: str) -> bool:
        return found == str(path) or not gate.protects("read", found)

    return Search(
        path, pattern, shows, env_outside(gate.paths.changeable, session.shell.environment)
    )


def _hints(start: Path, glob: str | None, expression: str = "") -> list[str]:
    """Other tools' habits that find nothing here."""
    habits = {
        "For the files in a folder, the glob is folder/**.": glob and os.path.isdir(start / glob),
        "For several globs, write {a,b}.": glob and "," in glob and "{" not in glob,
        "For alternatives, write a|b without the backslash.": "\\|" in expression,
    }
    return [hint for hint, applies in habits.items() if applies]


def _report(lines: list[str], search: "Search", hints: list[str]) -> Result:
    notes = [search.caveat] if search.caveat else [] if lines else hints
    if search.withheld:
        notes.append(f"{len(search.withheld)} protected file(s) left out.")
    return Result("\n".join([*(lines or ["No matches."]), *(f"[{note}]" for note in notes)]))
