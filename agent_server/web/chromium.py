"""Start the user's Chromium through Playwright, with no network but what a profile is given."""

import contextlib
import os
import re
import shutil
import socket
import sys
from collections.abc import AsyncIterator
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from agent_server.errors import ToolError
from agent_server.session.session import Session
from agent_server.workspace.processes import path_outside

if TYPE_CHECKING:
    from playwright.async_api import Browser, ProxySettings

_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    *("microsoft-edge", "brave-browser"),
    *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Chromium", "Google Chrome")),
)
# Name look-ups and WebRTC would pass a proxy by.
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_LONGEST_TMPDIR = 50  # Chromium makes a socket below it, and dies if that path is too long
_START_SECONDS, _CLOSE_SECONDS = 60, 10
_NO_SANDBOX = "its sandbox is not available. Use the system's own package of Chromium or Chrome."
_HOW_TO_ADD = (
    "The browser is an extra. Install a3s again with it, as in `pip install '.[browser]'` in its "
    "folder, or add the library: `pipx inject a3s playwright`."
)


def through(listener: socket.socket) -> "ProxySettings":
    """For everything, this machine's own ports included."""
    return {"server": f"http://127.0.0.1:{listener.getsockname()[1]}", "bypass": "<-loopback>"}


def has_display() -> bool:
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def lacking(session: Session) -> str | None:
    if find_spec("playwright") is None:
        return _HOW_TO_ADD
    try:
        _program(session)
    except ToolError as error:
        return str(error)
    return None


@contextlib.asynccontextmanager
async def chromium(session: Session, headless: bool) -> AsyncIterator["Browser"]:
    try:
        await anyio.to_thread.run_sync(import_module, "playwright.async_api")
    except ImportError:
        raise ToolError(_HOW_TO_ADD) from None
    from playwright.async_api import Error, async_playwright

    program = _program(session)
    env = {os.fsdecode(k): os.fsdecode(v) for k, v in session.shell.environment.items()}  # no keys
    if len(os.fsencode(env.get("TMPDIR", ""))) > _LONGEST_TMPDIR:
        del env["TMPDIR"]
    if not (headless or has_display()):
        raise ToolError("There is no display for the browser's window. Use /browser headless.")
    with anyio.CancelScope(shield=True):  # a driver that is half started could not be stopped
        playwright = await async_playwright().start()
    try:
        with socket.socket() as nowhere:  # takes Chromium's calls home
            nowhere.bind(("127.0.0.1", 0))
            try:
                browser = await playwright.chromium.launch(
                    executable_path=program,
                    headless=headless,
                    chromium_sandbox=os.geteuid() != 0,  # as root, it refuses to start with one
                    args=_FLAGS,
                    proxy=through(nowhere),
                    env={**env},
                    timeout=_START_SECONDS * 1000,
                    handle_sigint=False,  # Ctrl+C in a terminal only interrupts the turn
                )
            except Error as error:
                raise ToolError(f"{program} did not start: {_cause(error.message)}") from None
            yield browser
    finally:
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
            await playwright.stop()  # which closes its browser


def _cause(log: str) -> str:
    """What the program itself said last, without Playwright's long command line."""
    if "sandboxing failed" in log:
        return _NO_SANDBOX
    said = list(dict.fromkeys(re.findall(r"\[err\] (.+)", log)))
    return "\n".join(said[-3:] or log.splitlines()[:1])[:600]


def _program(session: Session) -> str:
    path = path_outside(session.gate.paths.changeable, session.shell.environment)
    if chosen := session.catalog.config.settings.browser.executable:
        name = str(session.places.expand(chosen)) if "/" in chosen else chosen
        if found := shutil.which(name, path=path):
            return found
        raise ToolError(f"browser.executable names {chosen}, which is not a program.")
    if found := next(filter(None, (shutil.which(name, path=path) for name in _PROGRAMS)), None):
        return found
    raise ToolError("No Chromium or Chrome was found. Install one, or set browser.executable.")
