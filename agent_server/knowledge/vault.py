"""The knowledge base: notes and imported text under the workspace's `.a3s/kb`."""

import os
import re
import time
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from a3s_acp.codec import Json
from agent_server.config.places import Places, adding_to
from agent_server.errors import BadInput, Failure
from agent_server.knowledge.files import Listing
from agent_server.knowledge.index import Passage, Shelf
from agent_server.knowledge.places import database
from agent_server.knowledge.words import passages
from agent_server.masking import MASK, holds_secret
from agent_server.workspace.disk import open_regular

MAX_BYTES = 1 << 20
PASSAGES_PER_FILE = 2  # among the results of one search
_LOG = "SOURCES.md"
_OF_OTHER_PROGRAMS = {".DS_Store", ".git", ".obsidian", ".trash"}
# Among all that exist, a short text is too often taken for a rare one.
_ENCODINGS = """ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be
cp1252 cp1251 gb18030 big5 cp932 cp949"""
_HEADING = re.compile(r"^#{1,6} +(.{1,200})", re.MULTILINE)
_NOTE_HEADER = re.compile(r"---\ntype: note\n.*?\n---\n+", re.DOTALL)


def read_document(path: Path) -> tuple[str, str]:
    """Its text with LF line ends, and the encoding that it had. The failure says why not."""
    import chardet

    with open_regular(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Failure(f"over {MAX_BYTES >> 20} MiB")
    found = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS.split())
    if (encoding := found["encoding"]) is None:
        raise Failure("not text")
    text = unicodedata.normalize("NFC", data.decode(encoding, "replace"))
    return re.sub(r"\r\n?", "\n", text), encoding.lower()


class Vault:
    """It may come with a cloned repository, so no link in it is ever followed."""

    def __init__(self, places: Places) -> None:
        self.folder = places.root / ".a3s" / "kb"
        self.sources = self._own(self.folder / "sources")
        self.shelf = Shelf(database(places, "kb"), self.files, self._passages)

    def files(self) -> Listing:
        for folder, inner, names in os.walk(self.folder):
            inner[:] = (name for name in inner if name not in _OF_OTHER_PROGRAMS)
            for path in (os.path.join(folder, name) for name in {*names} - _OF_OTHER_PROGRAMS):
                if not os.path.islink(path) and path != str(self.sources / _LOG):
                    yield path, os.stat(path)

    def name_of(self, path: Path | str) -> str:
        return os.path.relpath(path, self.folder)

    def find(self, name: str) -> Path:
        """A file or folder in it, by its path from the vault or from its sources."""
        for base in (self.folder, self.sources):
            path = Path(os.path.normpath(base / name))
            if base in path.parents and os.path.exists(path):
                return self._own(path)
        raise BadInput(f"The knowledge base has no {name[:200]}. `kb vault` lists what it has.")

    def add_note(self, text: str) -> Path:
        if not text.strip() or len(text.encode()) > MAX_BYTES - 100:
            raise BadInput(f"A note needs some text, and has at most {MAX_BYTES >> 20} MiB.")
        if MASK in text or holds_secret(text):
            raise BadInput("That holds one of your keys, so it is not stored in the workspace.")
        slug = "-".join(re.findall(r"\w+", text[:200].lower()))[:48].strip("-") or "note"
        added = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        note = f"---\ntype: note\nsource: user\nadded: {added}\n---\n\n{text.strip()}\n"
        return self.store(Path(f"{slug}.md"), note, "a note")

    def twin_of(self, name: Path, text: str) -> Path | None:
        """Where this very text is already stored under that name."""
        data = text.encode()
        for path in self._candidates(name):
            if not os.path.lexists(path):
                break
            if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
                return path
        return None

    def store(self, name: Path, text: str, origin: str) -> Path:
        """Nothing is overwritten: a name that is taken gets a number."""
        self._own((self.sources / name).parent).mkdir(parents=True, exist_ok=True)
        for path in self._candidates(name):
            try:
                with adding_to(path, "xb") as file:
                    file.write(text.encode())
                break
            except FileExistsError:
                continue
        entry = f"- {time.strftime('%Y-%m-%d')} {self.name_of(path)}, from {origin}"
        with open(self._own(self.sources / _LOG), "a", encoding="utf-8", errors="replace") as log:
            print(*entry.splitlines(), file=log)
        return path

    def _candidates(self, name: Path) -> Iterator[Path]:
        if (first := self.sources / name) != self.sources / _LOG:
            yield first
        yield from (first.with_stem(f"{first.stem}-{number}") for number in count(2))

    def _own(self, path: Path) -> Path:
        if os.path.realpath(path) != str(path):
            raise Failure(f"{path} is behind a link, which the knowledge base does not follow.")
        return path

    def _passages(self, path: Path, about: Json) -> Iterator[Passage]:
        """A passage's `start` is its line."""
        text, name, section = read_document(path)[0], self.name_of(path), ""
        header = _NOTE_HEADER.match(text)
        line = 1 + (header[0].count("\n") if header else 0)
        for _, part in passages(text[header.end() if header else 0 :]):
            yield Passage(name, line, part, f"{path.stem} {section}")
            line += part.count("\n")
            section = [section, *_HEADING.findall(part)][-1]
