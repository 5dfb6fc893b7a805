"""Where the indexes and memories are. Importing this loads nothing else of the layer."""

from pathlib import Path
from typing import Literal

from agent_server.config.merged import Config
from agent_server.config.places import Places, folder_key

Kind = Literal["history", "memory", "kb", "notes"]


def database(places: Places, kind: Kind) -> Path:
    return places.user_dir / "index" / f"{kind}-{folder_key(places.root)}.db"


def memory_items(config: Config) -> Path:
    return config.folder("memory_dir") / "items"


async def unindex(places: Places, kind: Kind, path: Path) -> None:
    """Take a file's text out of every workspace's index of this kind."""
    if databases := [*database(places, kind).parent.glob(f"{kind}-*.db")]:
        from agent_server.knowledge.index import purge

        await purge(databases, path)
