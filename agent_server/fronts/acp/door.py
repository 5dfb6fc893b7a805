"""Let the user's other clients in to an open session, through its socket."""

import asyncio
from collections.abc import Awaitable, Callable

import anyio

from a3s_acp.pipes import LinePipe, socket_pipe
from agent_server.session.company import Company
from agent_server.session.presence import is_the_user

Serve = Callable[[LinePipe, str], Awaitable[object]]  # speaks to a guest of that session

_MOST_GUESTS = 16
_FLUSH_SECONDS = 1
_visits: set[asyncio.Task[None]] = set()


def open_door(company: Company, serve: Serve) -> None:
    if company.presence is None:
        return
    listener, loop = company.presence.listener, asyncio.get_running_loop()
    guests: set[LinePipe] = set()

    def accept() -> None:
        try:
            connection, _ = listener.accept()
        except OSError:
            return
        with connection:
            if len(guests) < _MOST_GUESTS and is_the_user(connection):
                guests.add(pipe := socket_pipe(connection))
                _visits.add(task := asyncio.create_task(visit(pipe)))
                task.add_done_callback(_visits.discard)

    async def visit(pipe: LinePipe) -> None:
        try:
            await serve(pipe, company.session.id)
        finally:
            guests.discard(pipe)

    async def close() -> None:
        loop.remove_reader(listener)
        with anyio.move_on_after(_FLUSH_SECONDS, shield=True):
            await anyio.sleep(0)  # for the replies to the prompts that have just been cancelled
            for pipe in [*guests]:
                await pipe.drain(0)
        for pipe in guests:
            pipe.end_input()

    loop.add_reader(listener, accept)
    company.on_end.append(close)
