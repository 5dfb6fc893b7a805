"""Git by arguments. It becomes a command line, so the rules for commands apply."""

import shlex
from typing import Annotated, Literal

from a3s_acp.codec import Json
from a3s_acp.shapes import AtLeast
from agent_server.errors import ToolError
from agent_server.policy.effects import Effects
from agent_server.session.tool import Result, ToolContext, tool
from agent_server.tools.shell import DEFAULT_TIMEOUT_MS, run_command


def _command_line(given: Json) -> str:
    def value(name: str, required: bool = False) -> list[str]:
        text = given[name]
        if required and not text:
            raise ToolError(f"git {given['command']} needs `{name}` for that.")
        if text and text.startswith("-"):
            raise ToolError(f"`{name}` cannot start with a dash. For other options, use bash.")
        return [text] if text else []

    force = ["--force"] * given["force"]
    only_path = ["--", given["path"]] if given["path"] else []
    creating = ["name", "message", "include_untracked", "base", "path"]
    implied = "create" if any(given[argument] for argument in creating) else "list"
    match given["command"], given["subcommand"] or implied:
        case "status", _:
            words = ["status", "--short", "--branch", *only_path]
        case "log", _:
            count = f"--max-count={given['max_count']}"
            words = ["log", count, "--format=%h %as %an: %s", *value("ref"), *only_path]
        case "diff", _:
            words = ["diff", *(value("target") or value("ref")), *only_path]
        case "checkout", _:
            where = value("name") or value("ref", True)
            words = ["checkout", *force, *where, *(only_path or ["--"])]
        case "branch" | "remote" as listed, "list":
            words = [listed, "-v"]
        case listed, "list":
            words = [listed, "list"]
        case "branch", "create":
            words = ["branch", *force, *value("name", True), *value("base")]
        case "branch", "remove":
            words = ["branch", "--delete", *force, *value("name", True)]
        case "stash", "create":
            message = [f"--message={given['message']}"] if given["message"] else []
            untracked = ["--include-untracked"] * given["include_untracked"]
            words = ["stash", "push", *untracked, *message, *only_path]
        case "worktree", "create" if given["new_branch"]:
            branch = ["-b", *value("name", True)]
            words = ["worktree", "add", *force, *branch, *value("path", True), *value("base")]
        case "worktree", "create":
            words = ["worktree", "add", *force, *value("path", True), *value("name")]
        case "worktree", "remove":
            words = ["worktree", "remove", *force, *value("path", True)]
        case command, subcommand:
            raise ToolError(f"git {command} has no {subcommand} here. Use bash for it.")
    return shlex.join(["git", *words])


@tool("execute", _command_line, lambda given: Effects(commands=[_command_line(given)]))
async def git(
    ctx: ToolContext,
    command: Literal["status", "log", "branch", "checkout", "diff", "stash", "remote", "worktree"],
    subcommand: Literal["list", "create", "remove"] | None = None,
    name: Annotated[str | None, "Branch name"] = None,
    path: Annotated[str | None, "A worktree's folder; otherwise, only this file"] = None,
    ref: str | None = None,
    force: bool = False,
    target: Annotated[str | None, "For diff: what to compare with"] = None,
    max_count: Annotated[int, AtLeast(1)] = 10,
    message: Annotated[str | None, "For stash"] = None,
    include_untracked: bool = False,
    new_branch: Annotated[bool, "For worktree: create the branch"] = True,
    base: Annotated[str | None, "Where a new branch starts"] = None,
) -> Result:
    """Common git operations. For anything else, such as commit, use bash."""
    return await run_command(ctx, _command_line(locals()), DEFAULT_TIMEOUT_MS, background=False)
