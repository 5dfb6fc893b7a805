"""What the terminal and the desktop around it can do for us."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from base64 import b64encode
from typing import Any

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, defaults
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import Output

# Ask to be told about Shift+Enter, and stop asking.
ENTER, LEAVE = "\x1b[>4;1m", "\x1b[>4m"
ASK_FOR_BACKGROUND = "\x1b]11;?\x07"

_SECONDS = 5
_COPIERS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"])
_IMAGE_READERS = (
    ["wl-paste", "--type", "image/png"],
    ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    ["osascript", "-e", "the clipboard as «class PNGf»"],
)
_TEXT_READERS = (["pbpaste"], ["wl-paste", "-n"], ["xclip", "-selection", "clipboard", "-out"])


def learn_keys() -> None:
    """Any form left out would be read as Esc, which interrupts, and then as typing."""
    named = {9: Keys.Tab, 13: Keys.Enter, 27: Keys.Escape, 127: Keys.Backspace}
    for code in (8, 9, 13, 27, *range(32, 128)):
        letter = chr(code).lower()
        meanings: dict[int, Any] = {
            2: {9: Keys.BackTab, 13: Keys.ControlJ}.get(code) or named.get(code),
            3: (Keys.Escape, named.get(code, letter)),
            5: Keys(f"c-{letter}") if letter.isalpha() else named.get(code),
        }
        for modifiers in range(2, 9):
            for form in (f"\x1b[27;{modifiers};{code}~", f"\x1b[{code};{modifiers}u"):
                ANSI_SEQUENCES[form] = meanings.get(modifiers) or Keys.Ignore


def skip_vi_keys() -> None:
    """They are never in force, but are built at the start and searched at each new key."""
    vars(defaults)["load_vi_bindings"] = KeyBindings


def send(output: Output, sequence: str) -> None:
    output.write_raw(sequence)
    output.flush()


def notify(output: Output, text: str) -> None:
    """A desktop notification where the terminal has them, and the bell everywhere."""
    send(output, f"\x1b]9;a3s: {text}\x07\x07")


def is_light(answer: str) -> bool:
    """From the terminal's answer about its background, or else from COLORFGBG."""
    if colour := re.search("rgba?:" + "/".join([r"([0-9a-fA-F]{2})\w*"] * 3), answer):
        red, green, blue = (int(part, 16) for part in colour.groups())
        return 0.3 * red + 0.6 * green + 0.1 * blue > 128
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")


async def copy(output: Output, text: str) -> None:
    """Through the terminal, which works over SSH, and through the desktop if there is one."""
    data = text.encode(errors="replace")
    send(output, f"\x1b]52;c;{b64encode(data).decode()}\x07")
    if "TMUX" in os.environ:  # by default it ignores the sequence
        await _first_output((["tmux", "load-buffer", "-w", "-"],), data)
    await _first_output(_COPIERS, data)


async def clipboard_image() -> bytes:
    data = await _first_output(_IMAGE_READERS)
    hexadecimal = re.search(rb"data PNGf([0-9A-F]+)", data)  # as macOS gives it
    data = bytes.fromhex(hexadecimal[1].decode()) if hexadecimal else data
    return data if data.startswith(b"\x89PNG") else b""


async def clipboard_text() -> str:
    return (await _first_output(_TEXT_READERS)).decode(errors="replace")


def open_link(url: str) -> bool:
    """False if there is no browser where the user sits."""
    opener = shutil.which("open" if sys.platform == "darwin" else "xdg-open")
    if opener and "SSH_CONNECTION" not in os.environ and re.match(r"https?://", url):
        nowhere = subprocess.DEVNULL
        subprocess.Popen(
            [opener, url], stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
        )
        return True
    return False


async def _first_output(commands: tuple[list[str], ...], given: bytes | None = None) -> bytes:
    def run() -> bytes:
        for command in commands:
            # A copier stays behind to serve the clipboard, and would hold a pipe open.
            sink = subprocess.PIPE if given is None else subprocess.DEVNULL
            try:
                done = subprocess.run(
                    command,
                    input=given or b"",
                    stdout=sink,
                    stderr=subprocess.DEVNULL,
                    timeout=_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired):
                continue
            if done.returncode == 0:
                return done.stdout or b""
        return b""

    return await asyncio.to_thread(run)
