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
    """The workspace's win over the user's, but their front matter can only take rights away."""
    library, places = Library({}, {}, []), config.places
    kinds = {"agents": config.folder("agent_dir"), "commands": places.user_dir / "commands"}
    for kind, own in kinds.items():
        users = [places.home / ".claude" / kind, own]
        theirs = [places.root / product / kind for product in (".claude", ".a3s")]
        for folder in filter(Path.is_dir, dict.fromkeys(users + theirs)):
            from agent_server.assets.markdown import read_folder

            within = None if folder in users else places.root
            for asset in read_folder(folder, within, library.broken.append):
                if within or kind == "agents":
                    asset = asset._replace(scope=asset.scope._replace(allow=()))
                getattr(library, kind)[asset.name] = asset
    return library
