"""What the terminal and the desktop around it can do for us."""

import asyncio
import os
import re
import shutil
import subprocess
from base64 import b64encode

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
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
    for form in ("\x1b[27;{};13~", "\x1b[13;{}u"):
        ANSI_SEQUENCES[form.format(2)] = Keys.ControlJ
        ANSI_SEQUENCES[form.format(3)] = (Keys.Escape, Keys.ControlM)
    ANSI_SEQUENCES["\x1b[27;2;9~"] = Keys.BackTab


def send(output: Output, sequence: str) -> None:
    output.write_raw(sequence)
    output.flush()


def notify(output: Output, text: str) -> None:
    """A desktop notification where the terminal has them, and the bell everywhere."""
    send(output, f"\x1b]9;a3s: {text}\x07\x07")


def is_light(answer: str) -> bool | None:
    """From the terminal's answer about its background, or else from COLORFGBG."""
    if colour := re.search(r"rgba?:(\w\w)\w*/(\w\w)\w*/(\w\w)", answer):
        red, green, blue = (int(part, 16) for part in colour.groups())
        return 0.3 * red + 0.6 * green + 0.1 * blue > 128
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")


async def copy(output: Output, text: str) -> None:
    """Through the terminal, which works over SSH, and through the desktop if there is one."""
    send(output, f"\x1b]52;c;{b64encode(text.encode()).decode()}\x07")
    await _first_output(_COPIERS, text.encode())


async def clipboard_image() -> bytes:
    data = await _first_output(_IMAGE_READERS)
    hexadecimal = re.search(rb"data PNGf([0-9A-F]+)", data)  # as macOS gives it
    data = bytes.fromhex(hexadecimal[1].decode()) if hexadecimal else data
    return data if data.startswith(b"\x89PNG") else b""


async def clipboard_text() -> str:
    return (await _first_output(_TEXT_READERS)).decode(errors="replace")


def open_link(url: str) -> bool:
    opener = shutil.which("xdg-open") or shutil.which("open")
    if opener and re.match(r"https?://", url):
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
