"""Where agents and commands are found."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agent_server.config.merged import Config

if TYPE_CHECKING:
    from agent_server.assets.markdown import Asset


class Library(NamedTuple):
    agents: dict[str, "Asset"]
    commands: dict[str, "Asset"]
    broken: list[str]


def load_library(config: Config) -> Library:
    """The workspace's win over the user's, but only take rights away, and lift no limit."""
    library, places = Library({}, {}, []), config.places
    from_workspace: list[Path] = []
    kinds = {"agents": config.folder("agent_dir"), "commands": places.user_dir / "commands"}
    for kind, own in kinds.items():
        found: dict[str, Asset] = getattr(library, kind)
        users = [places.home / ".claude" / kind, own]
        theirs = [places.root / product / kind for product in (".claude", ".a3s")]
        for folder in filter(Path.is_dir, dict.fromkeys(users + theirs)):
            from agent_server.assets.markdown import read_folder

            within = None if folder in users else places.root
            for asset in read_folder(folder, within, library.broken.append):
                if within or kind == "agents":
                    asset = asset._replace(scope=asset.scope._replace(allow=()))
                old = found.get(asset.name)
                if within and old and old.restricts and old.path not in from_workspace:
                    library.broken.append(f"{asset.path} is skipped: it would replace {old.path}")
                    continue
                found[asset.name] = asset
                from_workspace += [asset.path] if within else []
    return library
