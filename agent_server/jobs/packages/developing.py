"""The development mode, and drafting a package in it."""

import contextlib
import itertools
import os
from pathlib import Path

from anyio.to_thread import run_sync

from agent_server.assets.checks import check, errors_in
from agent_server.assets.contents import contents_of
from agent_server.assets.families import Family
from agent_server.assets.packages import Package, open_package, slug
from agent_server.errors import Failure
from agent_server.facts.types import Developing, Reminder, TurnStop
from agent_server.jobs.driver import Finding, drive
from agent_server.session.events import Notice
from agent_server.session.session import Session
from agent_server.session.turn import Attempt

_MOST_CHECKS = 3
_FILLERS = {"a", "an", "the", "that", "which", "to", "for", "of", "and", "with", "my", "our"}


async def enter(session: Session, package: Package) -> None:
    if package.untrusted_mark:
        session.mark_untrusted(f"the clone {package.path.name}")
    await switch(session, Developing(package.family.name, package.name, str(package.path)))


async def switch(session: Session, mode: Developing) -> None:
    session.record(mode)
    await session.reload_config()  # for the rights that come with it


async def draft(family: Family, description: str, session: Session, attempt: Attempt) -> TurnStop:
    """The model writes the files through the gate, until they pass the checks."""
    if session.mode == "plan":
        raise Failure("A draft writes files, which plan mode does not allow.")
    before = Developing(**session.state.developing)
    folder = _new_folder(family.folder(session.catalog.config), family, description)

    async def passes(_words: str) -> Finding:
        problems = await run_sync(_problems, family, folder)
        if problems and session.turn.blocked:
            return Finding("denied", "A change was denied.")
        summary = "The package does not pass its checks." * bool(problems)
        return Finding("failed" if problems else "passed", summary, problems, problems)

    try:
        await switch(session, Developing(family.name, folder.name, str(folder)))
        how = "Write its files now, complete and with no placeholders. Do not publish it."
        session.record(Reminder(f"Draft the {family.noun} that the user describes. {how}"))
        finding = await drive(session, attempt, passes, _MOST_CHECKS)
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()  # if nothing was written
        if not (family.has_mode and folder.exists()):
            session.record(before)
    if finding.verdict == "passed":
        session.emit(Notice("info", f"Drafted {folder}, which passes its checks."))
    elif finding.verdict != "denied":  # a denial has its own exit code
        raise Failure(f"The draft is not finished. {finding}")
    return "done"


def _new_folder(parent: Path, family: Family, description: str) -> Path:
    words = [w for w in slug(description[:200]).split("-") if w not in (*_FILLERS, family.name)]
    name = "-".join(words[:3])[:48] or family.name
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    folder = next(parent / each for each in names if not os.path.lexists(parent / each))
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise Failure(f"{folder} cannot be made: {error.strerror}.") from None
    return folder.resolve()


def _problems(family: Family, folder: Path) -> str:
    if (package := open_package(family, folder)) is None:
        return f"{folder} holds no {family.noun} yet. {family.layout}"
    return errors_in(check(package, contents_of(package, lambda _: False)))
