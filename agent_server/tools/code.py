"""Ask the code index. This loads with each first request, so the index itself is imported late."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from a3s_acp.codec import Json
from agent_server.errors import ToolError
from agent_server.policy.effects import Effects
from agent_server.session.tool import Result, ToolContext, tool

if TYPE_CHECKING:
    from agent_server.code.client import Code


def code_of(ctx: ToolContext) -> "Code":
    from agent_server.code.client import Code

    return Code(ctx.session.gate, ctx.session.shell.environment, ctx.show, ctx.session.files)


def _reads_path(arguments: Json) -> Effects:
    """Each file that the index looks at is judged on its own."""
    return Effects(reads=[arguments["path"]] if arguments.get("path") else [])


def _titled(label: str) -> Callable[[Json], str]:
    def title(given: Json) -> str:
        named = (given.get("mode"), given.get("name") or given.get("path"))
        return f"{label}: {' '.join(str(each) for each in named if each)}"

    return title


@tool("search", _titled("Symbols"), _reads_path)
async def symbols(
    ctx: ToolContext,
    mode: Literal["outline", "definitions", "references"],
    path: Path | None = None,
    name: str = "",
) -> Result:
    """Outline a file or folder, or find where `name` (or Type.name) is defined or used in the
    workspace or `path`."""
    if mode == "outline":
        return Result(await code_of(ctx).ask("lookup.outline", path, path=path))
    if not name.strip():
        raise ToolError("Give `name`, such as parse or Parser.parse.")
    return Result(await code_of(ctx).ask(f"lookup.{mode}", path, name=name))


@tool("search", _titled("Graph"), _reads_path)
async def graph(
    ctx: ToolContext,
    mode: Literal["imports", "cycles", "impact"] = "imports",
    path: Annotated[Path | None, "File or folder"] = None,
    name: Annotated[str | None, "For impact: a definition, such as Parser.parse"] = None,
) -> Result:
    """The workspace's import graph. imports: what `path` imports and what imports it. cycles:
    files that import each other. impact: all that a change to `path` or `name` can reach."""
    named = {"name": name} if mode == "impact" else {}
    return Result(await code_of(ctx).ask(f"dependencies.{mode}", path=path, **named))


@tool("search", "Find the affected tests", lambda given: Effects(reads=given["files"]))
async def testimpact(
    ctx: ToolContext, files: Annotated[list[Path], "Changed or deleted files, or folders"]
) -> Result:
    """The test files that import these files, directly or not, and the command that runs them."""
    return Result(await code_of(ctx).ask("testing.affected", files=files))


_SURVEYS = {
    "rank": "ranking.repository_map",
    "deadcode": "unused.dead_code",
    "docsync": "documenting.out_of_step",
    "apidoc": "documenting.api",
}


@tool("search", _titled("Code map"), _reads_path)
async def codemap(
    ctx: ToolContext,
    mode: Literal["rank", "deadcode", "docsync", "apidoc"] = "rank",
    path: Annotated[Path | None, "Only this file or folder"] = None,
    tokens: Annotated[int, "For rank: the budget"] = 1500,
) -> Result:
    """Survey the code. rank: a map of the most central files and definitions. deadcode:
    definitions that nothing names. docsync: names in the docs that the code lacks, and the
    reverse. apidoc: public signatures with their comments."""
    budget = {"tokens": tokens} if mode == "rank" else {}
    return Result(await code_of(ctx).ask(_SURVEYS[mode], path=path, **budget))
