"""The message being written, with its pastes, images and mentions."""

import itertools
import os
import re
from base64 import b64decode, b64encode
from pathlib import Path

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from terminal_client.screen.entries import Json
from terminal_client.screen.model import Prompt
from terminal_client.screen.saved import Saved

PLACEHOLDER = re.compile(r"\[(?:Paste #\d+, [\d,]+ lines?|Image #\d+)\]")
MAX_IMAGE_BYTES = 20 << 20

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
_INLINE_LINES, _INLINE_CHARACTERS = 8, 1200


class Composer:
    def __init__(self, history: Saved, cwd: str) -> None:
        self.buffer = Buffer(history=history, multiline=True, tempfile_suffix=".md")
        self.cwd = cwd
        self._pastes: dict[str, str] = {}
        self._images: dict[str, bytes] = {}
        self._image_numbers = itertools.count(1)

    def paste(self, text: str) -> None:
        """A large paste is one block in the input, however long it is."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.rstrip("\n").count("\n") + 1
        if lines > _INLINE_LINES or len(text) > _INLINE_CHARACTERS:
            label = f"[Paste #{len(self._pastes) + 1}, {lines:,} line{'s' * (lines > 1)}]"
            self._pastes[label], text = text, label
        self.buffer.insert_text(text)

    def attach_image(self, data: bytes) -> None:
        label = f"[Image #{next(self._image_numbers)}]"
        self._images[label] = data
        self.buffer.insert_text(label + " ")

    def block_before_cursor(self) -> str:
        before = self.buffer.document.text_before_cursor
        return next((b for b in (*self._pastes, *self._images) if before.endswith(b)), "")

    def unfold(self) -> None:
        """Put the pastes' text in their place, to be edited."""
        self.set_text(self._unfolded())

    def set_text(self, text: str) -> None:
        self.buffer.document = Document(text)

    def take(self) -> Prompt | None:
        images = [data for label, data in self._images.items() if label in self.buffer.text]
        mentions = self._mentions()
        if not (text := self._unfolded().strip()):
            return None
        self.buffer.history.append_string(text)
        self.buffer.reset()
        self._pastes, self._images = {}, {}
        # The server tells an image's type by its content.
        pictures = [
            {"type": "image", "mimeType": "image/png", "data": b64encode(d).decode()}
            for d in images
        ]
        return Prompt(text, [{"type": "text", "text": text}, *mentions, *pictures])

    def put_back(self, prompt: Prompt) -> None:
        """Ahead of whatever has been typed since."""
        typed = self.buffer.text
        self.set_text("")
        self.paste(prompt.text)
        images = (b64decode(block["data"]) for block in prompt.blocks if block["type"] == "image")
        self._images.update(zip(re.findall(r"\[Image #\d+\]", prompt.text), images, strict=False))
        self.buffer.insert_text(f"\n{typed}" if typed else "")

    def _unfolded(self) -> str:
        return PLACEHOLDER.sub(lambda found: self._pastes.get(found[0], found[0]), self.buffer.text)

    def _mentions(self) -> list[Json]:
        named = (
            quoted or bare.rstrip(".,;:!?)") for quoted, bare in _MENTION.findall(self.buffer.text)
        )
        existing = (
            name for name in dict.fromkeys(named) if name and os.path.exists(Path(self.cwd, name))
        )
        return [
            {"type": "resource_link", "uri": Path(self.cwd, n).as_uri(), "name": n}
            for n in existing
        ]
