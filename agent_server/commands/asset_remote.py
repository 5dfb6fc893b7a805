"""The verbs that only look at A3S OS."""

import contextlib
import shlex
from urllib.parse import urlencode

from anyio.to_thread import run_sync

from a3s_acp import views
from a3s_acp.codec import Json
from agent_server.assets.families import AGENT_KINDS, Family
from agent_server.assets.packages import Package, find_package
from agent_server.assets.releases import Release
from agent_server.commands.a3s_os import client_for, opened
from agent_server.commands.asset_choice import in_development, on_package
from agent_server.commands.registry import CommandContext
from agent_server.errors import Failure
from agent_server.facts.types import ViewLink
from agent_server.remote.a3s_os import assets, capabilities
from agent_server.remote.a3s_os.assets import Asset
from agent_server.remote.a3s_os.client import Client, field, segment
from agent_server.remote.web import origin

_ACTIVITY_FIELDS = {
    "Name": ("name", "assetName", "functionName"),
    "Status": ("status", "state", "phase"),
    "Kind": ("kind", "assetCategory"),
    "Updated": ("updatedAt",),
    "Id": ("id", "invocationId", "batchId", "deploymentId"),
}


async def list_(ctx: CommandContext, family: Family, query: str = "") -> views.View:
    rows: list[views.Row] = []
    for asset in await assets.mine(client_for(ctx), family.category, query):
        facts = (
            field(asset.row, key) for key in ("status", "agentKind", "visibility", "updatedAt")
        )
        link = shlex.join(["view", _asset_page(family.category, asset)])
        rows.append({"cells": [asset.name, *facts, asset.owner], "command": link})
    more = f"These are the first {len(rows)}; add a query." * (len(rows) >= assets.MOST_LISTED)
    columns = ["Name", "Status", "Kind", "Visibility", "Updated", "Owner"]
    return views.footnoted(columns, rows, more) if rows else views.text("The OS lists none.")


async def activity(ctx: CommandContext, family: Family, query: str = "") -> views.View:
    """Of the package in development, or else of the whole family."""
    client, names = client_for(ctx), list[str]()
    if path := in_development(ctx, family):
        package = await run_sync(find_package, family, ctx.config(), path)
        names = [release.name for release in _releases(package._replace(agent_kind=""))]
    found, problems = await assets.activity(client, names[0] if len(names) == 1 else "")
    rows: dict[tuple[str, ...], views.Row] = {}
    for each in found:
        cells = [field(each, *synonyms) for synonyms in _ACTIVITY_FIELDS.values()]
        is_ours = not names or any(field(each, key) in names for key in _ACTIVITY_FIELDS["Name"])
        fits = field(each, "assetCategory") in ("", family.category) and is_ours
        if fits and query.lower() in " ".join(cells).lower():
            rows[(*cells,)] = {"cells": cells}
            if url := field(each, "accessUrl"):
                rows[(*cells,)]["command"] = shlex.join(["view", url])
    nothing = "" if rows else "Nothing matches."
    return views.footnoted([*_ACTIVITY_FIELDS], [*rows.values()], nothing, *problems)


@on_package
async def open_(ctx: CommandContext, package: Package) -> views.View:
    client = client_for(ctx)
    return views.text(await shown(ctx, client, *await _published(client, package), "open"))


@on_package
async def logs(ctx: CommandContext, package: Package) -> views.View:
    client = client_for(ctx)
    return views.text(await shown(ctx, client, *await _published(client, package), "logs"))


@on_package
async def status(ctx: CommandContext, package: Package) -> views.View:
    release, asset = await _published(client := client_for(ctx), package)
    facts = {"asset": f"{asset.name} ({asset.id})", "status": field(asset.row, "status")}

    def in_words(objection: str | None) -> str:
        return "this OS does not validate it" if objection is None else objection or "valid"

    if config := release.agent_config:
        path, body = f"{asset.path}/agent-config", {**config, "mode": "replace"}
        facts["local agent config"] = in_words(await assets.judged(client, path, body))
    binding = await client.optional("GET", path := f"{asset.path}/runtime-binding")
    if binding is None or binding.get("configured") is False:
        facts["runtime binding"] = "not supported by this OS" if binding is None else "not set"
    else:
        facts["runtime binding"] = in_words(await assets.judged(client, path))
    return views.text("\n".join(f"{key}: {value}" for key, value in facts.items() if value))


def _releases(package: Package) -> list[Release]:
    if package.family.name != "agent" or package.agent_kind:
        return [Release(package)]
    return [Release(package._replace(agent_kind=kind)) for kind in AGENT_KINDS]


async def _published(client: Client, package: Package) -> tuple[Release, Asset]:
    for release in (releases := _releases(package)):
        if asset := await assets.find(client, release.asset):
            return release, asset
    names = " or ".join(release.name for release in releases)
    kind = package.agent_kind * (package.family.name == "agent")
    how = " ".join(filter(None, [package.family.name, "publish", kind]))
    raise Failure(f"A3S OS has no {names}. `{how}` makes it.")


def known_values(release: Release, asset: Asset) -> Json:
    ids = dict.fromkeys(("assetId", "ref", "functionRef"), asset.id)
    return ids | {"assetName": asset.name, "agentKind": release.agent_kind}


async def shown(
    ctx: CommandContext, client: Client, release: Release, asset: Asset, verb: str
) -> str:
    """The view that a reading operation gives, or else the usual page."""
    word = "log" if verb == "logs" else "designer" if release.row == "flow" else "view"

    def fits(operation: capabilities.Operation) -> bool:
        about = f"{operation.module} {operation.name} {operation.description}".lower()
        return operation.method == "GET" and word in about and release.category in about

    client.view = None
    with contextlib.suppress(Failure):
        query = f"{release.category} asset {word}"
        await capabilities.run_first(client, query, fits, known_values(release, asset))
    return await page(ctx, client, release, asset, "logs" if verb == "logs" else "service")


async def page(
    ctx: CommandContext, client: Client, release: Release, asset: Asset, which: str
) -> str:
    """Open the last answer's view, or else the asset's `which` page. Says what it did."""
    if link := client.view:
        if origin(link.url) == origin(client.origin):
            return await opened(ctx, link)
        return f"Its view is on another site, so it was not opened: {link.url}"
    path, name = _asset_page(release.category, asset), segment(asset.id)
    if which == "service":
        own = {"flow": f"/workflow-designer/{name}", "okf": f"/admin/knowledge/{name}?embed=1"}
        path = own.get(release.row, path)
    elif which == "logs" and release.row == "agentic":
        path = f"/admin/kernel/processes?focus=1&asset={name}&agentKind=agentic&logs=1"
    elif which == "logs":
        kind = {"agentKind": release.agent_kind} if release.agent_kind else {}
        more = urlencode({"category": release.category, **kind})
        path = f"/admin/infrastructure/batch?asset={name}&logs=1&embed=1&{more}"
    return await opened(ctx, ViewLink(client.origin + path))


def _asset_page(category: str, asset: Asset) -> str:
    return f"{'/admin' * (category not in ('workflow', 'knowledge'))}{asset.path}?embed=1"
