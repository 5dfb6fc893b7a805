"""/kb: the workspace's knowledge base. The layer loads when one of these first runs."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from anyio.to_thread import run_sync

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.errors import BadInput, Failure
from agent_server.policy.paths import PathPolicy
from agent_server.session.approvals import confirm
from agent_server.session.events import Notice

if TYPE_CHECKING:
    from agent_server.knowledge.importing import Item
    from agent_server.knowledge.vault import Vault

_MOST_FOUND, _MOST_LISTED, _BATCH = 10, 5000, 100
_EMPTY = "The knowledge base is empty. Use `kb add TEXT` or `kb import PATH`."


@command("kb")
async def kb(ctx: CommandContext) -> views.Picker:
    """Open this workspace's knowledge base of notes and imported documents."""
    offered = {
        "kb search": ("search", "find passages"),
        "kb vault": ("browse", "read or delete files"),
        "kb add": ("add", "write a note"),
        "kb import": ("import", "copy in a file or folder"),
        "kb stats": ("stats", "count what it holds"),
    }
    return views.picker("Knowledge base", offered)


@command("kb add", takes_text=True)
async def add(ctx: CommandContext, text: str | None = None) -> views.View:
    """Save a note."""
    if text is None:
        return _form("kb add", "text", "Note")
    ctx.config()  # which makes the user's keys known
    vault = _vault(ctx)
    return views.text(f"Saved {await run_sync(vault.add_note, text)}")


@command("kb search", takes_text=True)
async def find(ctx: CommandContext, query: str | None = None) -> views.View:
    """Search the knowledge base."""
    from agent_server.knowledge.search import search
    from agent_server.knowledge.vault import PASSAGES_PER_FILE
    from agent_server.knowledge.words import snippet

    if query is None:
        return _form("kb search", "query", "Search for")
    found = await search(_vault(ctx).shelf, query, _MOST_FOUND, per_ref=PASSAGES_PER_FILE)
    if not found.hits:
        return views.text(f"Nothing in the knowledge base matches. {found.caveat}".strip())
    rows: list[views.Row] = [
        {
            "cells": [f"{passage.ref}:{passage.start}", snippet(passage.text, query)],
            "command": shlex.join(["kb", "show", passage.ref]),
        }
        for passage in (hit.passage for hit in found.hits)
    ]
    return views.footnoted(["Where", "Text"], rows, found.caveat)


@command("kb preview", takes_rest=True)
async def preview(ctx: CommandContext, path: str) -> views.Document:
    """Say what an import would copy and skip."""
    return views.text(_report("Would import", await _plan(ctx, path), with_names=True))


@command("kb import", takes_rest=True)
async def import_path(ctx: CommandContext, path: str | None = None) -> views.View:
    """Copy a file or a folder's text files into the knowledge base."""
    from agent_server.knowledge.importing import carry_out

    if path is None:
        return _form("kb import", "path", "File or folder")
    vault, session, items = _vault(ctx), ctx.open_session, await _plan(ctx, path)
    wanted, done = [i for i in items if not i.skipped], [i for i in items if i.skipped]
    listing = str(views.Fence(_report("Would import", items, with_names=True)))
    if wanted and session and not await confirm(session, f"Import {len(wanted)} file(s)", listing):
        return views.text("Nothing was imported.")
    for start in range(0, len(wanted), _BATCH):
        if session and start:
            session.emit(Notice("info", f"Imported {start} of {len(wanted)} files…"))
        done += await run_sync(carry_out, vault, wanted[start : start + _BATCH])
        await vault.shelf.use(lambda db: None)
    return views.text(_report("Imported", done, with_names=False))


@command("kb vault")
async def browse(ctx: CommandContext) -> views.View:
    """Browse the knowledge base's files."""
    vault = _vault(ctx)
    paths = await run_sync(lambda: sorted(Path(vault.name_of(path)) for path, _ in vault.files()))
    listed = dict.fromkeys(
        p for path in paths[:_MOST_LISTED] for p in (*path.parents[-2::-1], path)
    )
    nodes: list[views.TreeNode] = [{"label": str(vault.folder), "depth": 0}]
    nodes += (
        {"label": p.name, "depth": len(p.parts), "command": shlex.join(["kb", "pick", str(p)])}
        for p in listed
    )
    if len(paths) > _MOST_LISTED:
        nodes.append({"label": f"and {len(paths) - _MOST_LISTED:,} more files", "depth": 0})
    return {"type": "tree", "nodes": nodes} if paths else views.text(f"{_EMPTY}\n{vault.folder}")


@command("kb pick", takes_rest=True)
async def pick(ctx: CommandContext, name: str) -> views.Picker:
    """Offer what can be done with a file or folder of the knowledge base."""
    quoted = shlex.quote(name)
    reading = {f"kb show {quoted}": ("read", "")} if _vault(ctx).find(name).is_file() else {}
    others = {"kb vault": ("back", ""), f"kb delete {quoted}": ("delete", "")}
    return views.picker(name, reading | others)


@command("kb show", takes_rest=True)
async def show(ctx: CommandContext, name: str) -> views.Document:
    """Print a file of the knowledge base."""
    from agent_server.knowledge.vault import read_document

    try:
        return views.text((await run_sync(read_document, _vault(ctx).find(name)))[0])
    except (OSError, Failure) as error:
        raise BadInput(f"Cannot show {name[:200]}: {error}") from None


@command("kb delete")
async def delete(
    ctx: CommandContext, name: str, sure: Literal["yes", "no"] | None = None
) -> views.View:
    """Delete a file or folder of the knowledge base. The original stays."""
    import shutil

    vault = _vault(ctx)
    path = vault.find(name)
    what = vault.name_of(path) + " and all that is in it" * path.is_dir()
    if sure is None:
        return views.yes_or_no(f"Delete {what}?", ["kb", "delete", name])
    if sure == "no":
        return views.text("Nothing was deleted.")
    await run_sync(lambda: shutil.rmtree(path) if path.is_dir() else path.unlink())
    await vault.shelf.use(lambda db: None)
    return views.text(f"Deleted {what}.")


@command("kb stats")
async def stats(ctx: CommandContext) -> views.Table:
    """Count what the knowledge base holds."""
    vault = _vault(ctx)
    sizes = await run_sync(lambda: {Path(path): stat.st_size for path, stat in vault.files()})
    sources = sum(path.is_relative_to(vault.sources) for path in sizes)
    facts = {
        "folder": vault.folder,
        "sources": sources,
        "concepts and other files": len(sizes) - sources,
        "bytes": sum(sizes.values()),
    }
    return views.table(["What", "Value"], [[what, str(value)] for what, value in facts.items()])


def _vault(ctx: CommandContext) -> "Vault":
    from agent_server.knowledge.vault import Vault

    return Vault(ctx.places)


async def _plan(ctx: CommandContext, path: str) -> "list[Item]":
    from agent_server.knowledge.importing import plan

    policy = PathPolicy(ctx.config(), [], [Path(os.devnull)] * 2)
    return await run_sync(plan, _vault(ctx), ctx.places.expand(path), policy)


def _report(verb: str, items: "list[Item]", with_names: bool) -> str:
    """Whatever is not as the user would assume is always named."""
    taken, skipped = [i for i in items if not i.skipped], [i for i in items if i.skipped]
    lines = [f"{verb} {len(taken)} file(s), and skipped {len(skipped)}."]
    for item in taken:
        notes = [f"as {item.name.name}"] * (item.name.name != item.path.name)
        notes += [f"read as {item.encoding}"] * (not item.encoding.startswith(("utf", "ascii")))
        if notes or with_names:
            lines.append(f"  {item.name.with_name(item.path.name)} {', '.join(notes)}".rstrip())
    return "\n".join(lines + [f"  skipped {item.name}: {item.skipped}" for item in skipped])


def _form(line: str, name: str, label: str) -> views.Form:
    return views.form("Knowledge base", [{"name": name, "label": label}], line)
