"""Tools work on clean text; this puts back what a file had besides: BOM, line ends, odd bytes."""

import hashlib
import re
from collections.abc import Iterator

from agent_server.errors import ToolError

_BOM = "\ufeff"
_UNKNOWN = "\ufffd"
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def decode(data: bytes) -> str:
    """Lossless: bytes that are not UTF-8 come back unchanged from `encode`."""
    return data.decode("utf-8", "surrogateescape")


def encode(raw: str) -> bytes:
    return raw.encode("utf-8", "surrogateescape")


def clean(raw: str) -> str:
    """The text that a model sees: valid Unicode, LF line ends, no BOM."""
    text = raw.removeprefix(_BOM).replace("\r\n", "\n")
    return text if text.isascii() else _RAW_BYTE.sub(_UNKNOWN, text)


def digest(raw: str) -> str:
    return hashlib.sha256(clean(raw).encode()).hexdigest()[:24]


def lines(text: str) -> list[str]:
    """With their ends. Only LF ends a line, as in grep and in patches."""
    return _LINE.findall(text)


def is_plain(raw: str) -> bool:
    """Whether an editor can be trusted to save it back byte for byte."""
    return not raw.startswith(_BOM) and _uniform_ending(raw) is not None


def restore(raw: str, new_text: str) -> str:
    """`new_text` in the form of the file that held `raw`. Unchanged lines keep their bytes."""
    bom = _BOM if raw.startswith(_BOM) else ""
    body, new_text = raw.removeprefix(_BOM), clean(new_text)
    if ending := _uniform_ending(body):
        return bom + new_text.replace("\n", ending)
    return bom + "".join(_merge_lines(body, new_text))


def _uniform_ending(raw: str) -> str | None:
    """The one line end of a UTF-8 text, or None if it is irregular."""
    if not raw.isascii() and _RAW_BYTE.search(raw):
        return None
    crlf = raw.count("\r\n")
    return "\n" if not crlf else "\r\n" if crlf == raw.count("\n") else None


def _merge_lines(raw: str, new_text: str) -> Iterator[str]:
    from difflib import SequenceMatcher

    real, old, new = lines(raw), lines(clean(raw)), lines(new_text)
    head, tail = common_ends(old, new)
    legacy = _RAW_BYTE.search(raw) is not None
    yield from real[:head]
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for change, *bounds in matcher.get_opcodes():
        old_start, old_end, new_start, new_end = (bound + head for bound in bounds)
        replaced = "".join(real[old_start:old_end])
        if change == "equal":
            yield replaced
            continue
        nearby = real[old_start] if "\n" in replaced else real[max(0, old_start - 1)]
        added = "".join(new[new_start:new_end])
        added = added.replace("\n", "\r\n") if nearby.endswith("\r\n") else added
        yield _keep_bytes(replaced, added) if legacy and not added.isascii() else added
    yield from real[len(real) - tail :]


def common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines are the same at the start, and then at the end."""
    size = min(len(old), len(new))
    head = next((n for n in range(size) if old[n] != new[n]), size)
    return head, next((n for n in range(size - head) if old[-1 - n] != new[-1 - n]), size - head)


def _keep_bytes(replaced: str, added: str) -> str:
    """In a file of unknown encoding, new lines may only carry over the non-ASCII they had."""
    had = re.findall(r"[^\x00-\x7f]", replaced)
    if re.findall(r"[^\x00-\x7f]", added) != [clean(character) for character in had]:
        raise ToolError(
            f"The file is not UTF-8 (its other bytes show as {_UNKNOWN}), so new non-ASCII text "
            f"cannot be written to it. Keep each {_UNKNOWN} where it is and add only ASCII, or "
            "ask the user about converting the file with iconv."
        )
    originals = iter(had)
    return re.sub(r"[^\x00-\x7f]", lambda _: next(originals), added)
