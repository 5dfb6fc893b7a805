"""Children on the workers of a Dask cluster. Dask is loaded only if the config names one."""

import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from agent_server.session.events import Notice
from agent_server.session.session import Session

if TYPE_CHECKING:
    from agent_server.jobs.cluster.sending import Cluster


@contextlib.asynccontextmanager
async def cluster_for(parent: Session) -> AsyncIterator["Cluster | None"]:
    """None if its children are to run here. Raises Failure if the cluster cannot be used."""
    # A child may be in a worktree or a sandbox of its own, which a worker would not keep to.
    if parent.parent or not parent.catalog.config.settings.cluster.scheduler:
        yield None
        return
    from agent_server.jobs.cluster.sending import open_cluster
    from agent_server.workspace.worktrees import NoWorktree, require_repository

    try:
        require_repository(parent.places)
    except NoWorktree as error:
        parent.emit(Notice("warning", f"The cluster is not used, because {error}."))
        yield None
        return
    async with open_cluster(parent) as cluster:
        yield cluster
