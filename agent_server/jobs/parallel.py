"""Several children at once."""

import contextlib
from collections.abc import Sequence

import anyio

from agent_server.errors import Failure
from agent_server.jobs.children import Report, Task, child_of, work
from agent_server.session.session import Session


async def run_children(parent: Session, tasks: Sequence[Task]) -> list[Report]:
    """A report for each task, in their order. One that fails does not stop the others.

    A parent runs at most `max_parallel_tasks` at a time, over all of its calls.
    """
    background, reports = parent.background, dict[int, Report]()
    background.slots.total_tokens = parent.catalog.config.settings.max_parallel_tasks

    async def run(index: int, task: Task) -> None:
        writes = not task.role.read_only and parent.mode != "plan"
        try:
            async with (
                background.writing if writes else contextlib.nullcontext(),
                background.slots,
                child_of(parent, task) as child,
            ):
                if len(tasks) > 1:
                    child.label = f"[{task.role.name} {index + 1}] "
                reports[index] = await work(child, task)
        except Failure as error:
            reports[index] = Report("", str(error))

    async with anyio.create_task_group() as together:
        for index, task in enumerate(tasks):
            together.start_soon(run, index, task)
    return [reports[index] for index in range(len(tasks))]
