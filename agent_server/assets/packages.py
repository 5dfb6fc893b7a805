"""Find a family's packages, and open one. A package is a folder, or a single file."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from a3s_acp.codec import Json
from a3s_acp.shapes import ShapeError
from agent_server.assets.families import Family
from agent_server.assets.locations import NOT_ASSETS, locations, untrusted_mark
from agent_server.assets.manifests import Manifest, read_manifest, read_object, read_text
from agent_server.assets.markdown import Asset, read_asset
from agent_server.config.merged import Config
from agent_server.errors import BadConfig, BadInput
from agent_server.policy.paths import GENERATED, is_within

_MAX_DEPTH, _MAX_ENTRIES = 3, 5000


class Package(NamedTuple):
    family: Family
    path: Path  # with links resolved
    entry: Path  # its definition
    name: str
    description: str = ""
    agent_kind: str = ""
    problem: str = ""  # why its definition or its manifest cannot be read

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path == self.entry else self.path

    @property
    def untrusted_mark(self) -> Path | None:
        return untrusted_mark(self.folder)

    def definition(self) -> Asset:
        """Of an agent or a skill."""
        default = self.entry.stem if self.path == self.entry else self.path.name
        try:
            is_agent = self.family.name == "agent"
            return read_asset(self.entry, "agent" if is_agent else "skill", "workspace", default)
        except (OSError, BadConfig, ShapeError) as error:
            raise BadConfig(f"{self.entry} cannot be used: {error}") from None

    def settings(self) -> Json:
        """Of an MCP server, a flow or a knowledge package."""
        if self.entry.suffix != ".toml":
            return read_object(self.entry) if self.entry.suffix == ".json" else {}
        try:
            return dict(tomllib.loads(read_text(self.entry)).get("project", {}))
        except (ValueError, TypeError) as error:
            raise BadConfig(f"{self.entry} is not TOML: {error}") from None


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def open_package(family: Family, path: Path) -> Package | None:
    """An entry file stands for its whole package."""
    path = Path(os.path.realpath(path))
    if os.path.isfile(path):
        ends = (name for name in family.entries if str(path).endswith(f"/{name}"))
        if name := next(ends, None):
            return open_package(family, path.parents[name.count("/")])
        fits = path.suffix.lower() in family.endings
        return _described(family, path, path, Manifest()) if fits else None
    problem, manifest = "", Manifest()
    try:
        manifest = read_manifest(family, path)
    except BadConfig as error:
        problem = str(error)
    if manifest.category.strip().lower() not in ("", family.category):
        problem = f"Its manifest's category is {manifest.category[:40]}, not {family.category}."
    if (entry := next(_entries(family, path, manifest), None)) is None:
        return None
    inner = Path(os.path.realpath(path / manifest.package_path))
    is_wrapped = family.name == "agent" and path in inner.parents and inner in entry.parents
    found = _described(family, inner if is_wrapped else path, entry, manifest)
    return found._replace(problem=problem or found.problem)


def _entries(family: Family, folder: Path, manifest: Manifest) -> Iterator[Path]:
    names = [*family.entries]
    if family.name == "agent":
        names += (folder.name + ending for ending in family.endings)
        names += [manifest.definition_path, *(f"{manifest.package_path}/{n}" for n in names)]
    if family.name == "okf" and any(os.path.isdir(folder / each) for each in ("sources", "wiki")):
        names.append("README.md")
    for name in names:
        path = Path(os.path.realpath(f"{folder}/{name}".replace("\0", "")))
        if folder in path.parents and os.path.isfile(path):
            yield path


def _described(family: Family, path: Path, entry: Path, manifest: Manifest) -> Package:
    found = Package(family, path, entry, "", agent_kind=manifest.agent_kind)
    own: Json = {}
    try:
        own = found.definition()._asdict() if ".md" in family.endings else found.settings()
    except BadConfig as error:
        found = found._replace(problem=str(error))
    name, about = (
        value if isinstance(value := own.get(key), str) else "" for key in ("name", "description")
    )
    default = path.stem if path == entry else path.name
    return found._replace(
        name=" ".join((manifest.name or name).split())[:100] or default,
        description=" ".join((about or manifest.description).split())[:1024],
    )


def folders_of(family: Family, config: Config) -> list[Path]:
    root = config.places.root
    found = [family.folder(config), root / ".a3s" / f"{family.name}s", root / f"{family.name}s"]
    if family.name in ("agent", "skill"):
        loaded = locations(config, "agent" if family.name == "agent" else "skill", lambda _: None)
        found += (Path(each.folder) for each in loaded if each.origin != "plugin")
    return [*dict.fromkeys(filter(os.path.isdir, found))]


def local_packages(family: Family, config: Config) -> list[Package]:
    found: dict[Path, Package] = {}
    for top in folders_of(family, config):
        for package in _below(family, top):
            if not _leads_out(config, top, package):
                found.setdefault(package.path, package)
    return sorted(found.values(), key=lambda each: (each.name.lower(), each.path))


def _leads_out(config: Config, way: Path, package: Package) -> bool:
    """A repository's link must not have another of the user's folders shared or edited."""
    root = [str(config.places.root)]
    is_theirs = is_within(os.path.abspath(way), root) and config.places.root != config.places.home
    return is_theirs and not is_within(str(package.path), root)


def _below(family: Family, top: Path) -> Iterator[Package]:
    waiting = [(top, 0)]
    for done, (folder, depth) in enumerate(waiting):
        if done > _MAX_ENTRIES:
            raise BadInput(f"{top} has over {_MAX_ENTRIES:,} folders. Name the package's path.")
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(folder)):
                path, is_folder = folder / name, os.path.isdir(folder / name)
                skipped = name[0] == "." or name in GENERATED or name.lower() in NOT_ASSETS
                if skipped or (depth and not is_folder and family.name == "skill"):
                    continue
                if package := open_package(family, path):
                    yield package
                elif is_folder and depth < _MAX_DEPTH:
                    waiting.append((path, depth + 1))


def find_package(family: Family, config: Config, wanted: str) -> Package:
    """By its path, or by its name."""
    path = config.places.expand(wanted.replace("\0", ""))
    if package := open_package(family, path):
        if _leads_out(config, path, package):
            raise BadInput(f"{path} links out of the workspace. To use it, name {package.path}")
        return package
    everything = local_packages(family, config)
    named = [each for each in everything if wanted in (each.name, each.path.name)]
    if len(named) > 1:
        paths = ", ".join(str(each.path) for each in named[:10])
        raise BadInput(f"{wanted} is ambiguous. Name one of: {paths}")
    if named:
        return named[0]
    if os.path.exists(path):
        raise BadInput(f"{path} is no {family.noun}: it has no {' or '.join(family.entries)}.")
    raise BadInput(f"There is no {family.noun} {wanted[:200]}. `{family.name} local` lists them.")
