"""What a project's manifests and config files say."""

from pathlib import Path
from typing import Annotated, Literal

import anyio.to_thread

from agent_server.code.credentials import redact
from agent_server.code.manifests.report import describe_project
from agent_server.code.sources import list_files
from agent_server.code.validating import problems_in
from agent_server.config.merged import load_config
from agent_server.errors import BadConfig
from agent_server.session.config_check import check_config
from agent_server.session.tool import Result, ToolContext, reads, relative, tool
from agent_server.workspace import disk


@tool("read", "Project {mode}: {path}", reads("path"))
async def project(
    ctx: ToolContext,
    mode: Literal["build", "deps", "scaffold", "config_validate"],
    path: Annotated[Path, "A folder, or one file"] = Path(),
    name: Annotated[str | None, "Only tasks or dependencies with this in their name"] = None,
) -> Result:
    """Read Make, CMake, Meson, Cargo, Go, npm, Gradle and pyproject manifests; nothing is run.
    build: the commands, each to run in its manifest's folder. deps: declared dependencies.
    scaffold: where new code and tests go. config_validate: check an ACL, JSON, TOML, YAML or XML
    file, or without a file, a3s's own config."""
    if not path.exists():
        raise disk.missing(path)
    session, in_thread = ctx.session, anyio.to_thread.run_sync
    cwd = session.places.cwd
    if mode != "config_validate":
        listing = await list_files(session.gate, session.shell.environment, path)
        start = path if path.is_dir() else path.parent
        return Result(await in_thread(describe_project, mode, listing, start, cwd, name))
    if not path.is_dir():
        problems = await in_thread(problems_in, path)
        verdict = "has problems:" if problems else "is well formed."
        return Result("\n".join([f"{relative(path, cwd)} {verdict}", *problems]), ok=not problems)
    try:
        lines = check_config(load_config(session.options, session.places), session.options)
    except BadConfig as error:
        return Result(redact(str(error), 1000), ok=False)
    return Result("\n".join(redact(line, 400) for line in ["a3s's config loads.", *lines]))
