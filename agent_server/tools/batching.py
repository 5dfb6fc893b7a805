"""Change several files with one approval: all of them, or none."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

import anyio.to_thread

from a3s_acp.codec import Json
from agent_server.code.languages import language_of
from agent_server.errors import Failure, ToolError
from agent_server.policy.effects import Effects
from agent_server.session.tool import ToolContext, relative, tool
from agent_server.tools.code import code_of
from agent_server.tools.searching import search_below
from agent_server.workspace import disk, text
from agent_server.workspace.files import Proposal, Snapshot
from agent_server.workspace.replacing import replacements

_MAX_FILES = 200
_ORDER_SECONDS = 15
_MAX_EDITS = 1000
_MAX_MATCHES = 20_000
_MAX_CHARACTERS = 8 << 20  # of all files; both sides of each go to the client in one message


class Edit(TypedDict):
    file_path: Path
    old_string: Annotated[str, "Copied exactly and unique; empty to create the file"]
    new_string: str
    replace_all: NotRequired[bool]


def _edited_files(arguments: Json) -> Effects:
    if not 0 < len(arguments["edits"]) <= _MAX_EDITS:
        raise ToolError(f"Give from 1 to {_MAX_EDITS:,} edits.")
    return Effects(writes=[*dict.fromkeys(edit["file_path"] for edit in arguments["edits"])])


@tool("edit", "Edit several files", _edited_files)
async def batch(ctx: ToolContext, edits: list[Edit]) -> list[Proposal]:
    """Make edits in several files, all or none, with one approval. Edits of one file apply in
    the order given; a file is written after those that it imports."""
    snapshots = await _snapshots(ctx, [*dict.fromkeys(edit["file_path"] for edit in edits)])

    def work_out() -> list[Proposal]:
        now = {path: snapshot.raw for path, snapshot in snapshots.items()}
        for number, edit in enumerate(edits, 1):
            path = edit["file_path"]
            try:
                now[path] = _edited(now[path], edit)
            except ToolError as error:
                where = f"edit {number}, of {relative(path, ctx.session.places.cwd)}"
                raise ToolError(f"No file was changed. In {where}: {error}") from None
        return [_proposal(ctx, path, each, now[path] or "") for path, each in snapshots.items()]

    return await _in_order(ctx, await anyio.to_thread.run_sync(work_out))


@tool(
    "edit",
    "Replace {old_string} in {path}",
    lambda arguments: Effects(reads=[arguments["path"]], alone=True),
)
async def migration(
    ctx: ToolContext,
    old_string: Annotated[str, "Plain text within one line, such as a name"],
    new_string: str,
    path: Annotated[Path, "File or folder"] = Path(),
    glob: Annotated[str | None, "Only these files, such as *.py"] = None,
    whole_word: Annotated[bool, "Not as a part of a longer name"] = True,
) -> list[Proposal]:
    """Replace text in every file that has it, all or none, with one approval. It is textual:
    comments, strings and other things of that name change too, so grep first. Files that git
    ignores are left out."""
    if not old_string.strip() or "\n" in old_string or old_string == new_string:
        raise ToolError("old_string must be text within one line, and differ from new_string.")
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", old_string)  # as ripgrep reads it too
    start, end = (r"\b" * bool(whole_word and re.match(r"\w", old_string[n])) for n in (0, -1))
    pattern, search = re.compile(start + literal + end), search_below(ctx, path, glob)
    hits = await search.lines(pattern.pattern, False, 0, _MAX_MATCHES)
    if search.caveat:
        raise ToolError(f"No file was changed, since not all could be searched. {search.caveat}")
    unsaved = await ctx.session.files.unsaved([path])
    paths = [Path(hit.path) for hit in hits]
    paths += (p for p, each in unsaved.items() if old_string in each.text and search.covers(p))
    try:
        snapshots = await _snapshots(ctx, [*dict.fromkeys(paths)])
    except ToolError as error:
        raise ToolError(f"No file was changed. {error} Or narrow `path` or `glob`.") from None
    # In JavaScript, `user$` is another name than `user`.
    no_dollar = r"(?<!\$)" * bool(start), r"(?!\$(?!\{))" * bool(end)
    in_scripts = re.compile(pattern.pattern.join(no_dollar))

    def work_out() -> list[Proposal]:
        proposed, new = [], text.clean(new_string)
        for file, before in snapshots.items():
            if before.raw is None:
                raise ToolError(f"No file was changed: {file} is gone, or its name is not UTF-8.")
            language = language_of(file.name)
            form = in_scripts if language and language.family == "javascript" else pattern
            changes = [text.Splice(*found.span(), new) for found in form.finditer(before.text)]
            if len(changes) * len(new) > disk.MAX_TEXT_BYTES:
                raise ToolError("That is too much to replace; no file was changed.")
            if changes:
                after, places = text.splice(before.raw, changes), f" at {len(changes)} place(s)"
                proposed.append(_proposal(ctx, file, before, after, places))
        return proposed

    left_out = f" {len(search.withheld)} protected file(s) left out." * bool(search.withheld)
    if not (proposed := await anyio.to_thread.run_sync(work_out)):
        raise ToolError(f"No file has that text{' as a whole word' * whole_word}.{left_out}")
    return _noted(await _in_order(ctx, proposed), left_out)


async def _snapshots(ctx: ToolContext, paths: Sequence[Path]) -> dict[Path, Snapshot]:
    if len(paths) > _MAX_FILES:
        raise ToolError(f"That is {len(paths):,} files; one call changes at most {_MAX_FILES}.")
    if nested := {parent for path in paths for parent in path.parents}.intersection(paths):
        raise ToolError(f"{nested.pop()} cannot be both a file and a folder.")
    snapshots, size = {}, 0
    for path in paths:
        snapshots[path] = await ctx.session.files.snapshot(path)
        if (size := size + len(snapshots[path].raw or "")) > _MAX_CHARACTERS:
            raise ToolError(f"The files hold over {_MAX_CHARACTERS >> 20} MiB. Change fewer.")
    return snapshots


def _edited(raw: str | None, edit: Edit) -> str:
    old, new = edit["old_string"], edit["new_string"]
    if not raw and not old:
        return new
    if raw is None:
        raise disk.missing(edit["file_path"])
    everywhere = edit.get("replace_all", False)
    changes = replacements(text.clean(raw), text.clean(old), text.clean(new), everywhere)
    return text.splice(raw, changes)


def _proposal(ctx: ToolContext, path: Path, before: Snapshot, after: str, at: str = "") -> Proposal:
    verb = "Created" if before.raw is None else "Edited"
    return Proposal.of(path, before, after, f"{verb} {relative(path, ctx.session.places.cwd)}{at}.")


async def _in_order(ctx: ToolContext, proposed: list[Proposal]) -> list[Proposal]:
    """By the imports as they are before the change. The order is not worth a long wait."""
    by_path = {str(each.path): each for each in proposed}
    if sum(bool(language_of(each.path.name)) for each in proposed) < 2:
        return proposed
    with anyio.move_on_after(_ORDER_SECONDS), contextlib.suppress(Failure):
        ordered = await code_of(ctx).ask("dependencies.in_order", paths=[*by_path])
        return [by_path[path] for path in ordered]
    return _noted(proposed, " The imports could not be read, so the files went in the given order.")


def _noted(proposed: list[Proposal], note: str) -> list[Proposal]:
    *others, last = proposed
    return [*others, last._replace(summary=last.summary + note)]
