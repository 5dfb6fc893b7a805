"""From a response to text that a model can read, a part at a time."""

import codecs
import contextlib
import html
import re
from typing import Literal

import anyio
import anyio.to_thread

from agent_server.errors import ToolError
from agent_server.masking import mask
from agent_server.web.client import Response
from agent_server.workspace.processes import module_command

Format = Literal["markdown", "text", "html"]

_CONVERSION_SECONDS = 30
_HEAD = 8192
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CHARSET = re.compile(r"""charset\s{0,9}=\s{0,9}["']?([\w.:-]{1,40})""", re.IGNORECASE)
_DECLARATION = re.compile(r"<meta\b[^<>]*>", re.IGNORECASE)
_TITLE = re.compile(r"<title[^<>]{0,200}>([^<]{1,300})", re.IGNORECASE)
_LOOKS_LIKE_HTML = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
# What browsers take these labels to mean.
_SUPERSETS = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}


def media_type(response: Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()[:80]


def decoded(response: Response) -> str:
    """By its byte order mark, its header or its meta element; else as UTF-8 or Windows-1252."""
    body = response.body
    labels = [name for mark, name in _MARKS.items() if body.startswith(mark)]
    labels += _CHARSET.findall(response.headers.get("content-type", ""))
    if media_type(response) in ("text/html", "application/xhtml+xml", ""):
        labels += _CHARSET.findall("".join(_DECLARATION.findall(body[:_HEAD].decode("latin-1"))))
    for label in labels:
        with contextlib.suppress(LookupError, ValueError):
            name = codecs.lookup(label).name
            if not re.search("punycode|idna|escape|utf-7", name):  # Python's, not the web's
                return body.decode(_SUPERSETS.get(name, name), "replace")
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body.decode("cp1252", "replace")


async def readable(response: Response, format: Format) -> str:
    kind = media_type(response)
    text = await anyio.to_thread.run_sync(decoded, response)
    if "\0" in text[:_HEAD] or text.startswith("%PDF-"):
        what = f"{kind or 'binary data'}, {len(response.body):,} bytes"
        raise ToolError(f"The response is not text ({what}). Download it with bash.")
    if format != "html" and ("html" in kind or (not kind and _LOOKS_LIKE_HTML.match(text))):
        found = _TITLE.search(text, 0, 1 << 17)
        title = f"Title: {' '.join(html.unescape(found[1]).split())}\n\n" if found else ""
        content = await _convert(text, str(response.url.copy_with(userinfo=b"")), format)
        text = title + (content or "[The page has no text. If it needs JavaScript, use browser.]")
    return mask(text.replace("\r\n", "\n"))  # now, so that no part ends in half of a key


def part(text: str, offset: int, size: int, how: str = "call again") -> str:
    """Ends at a line's end if one is near, and says how to go on."""
    if offset and offset >= len(text):
        raise ToolError(f"The offset is past the end: there are {len(text):,} characters.")
    if (end := offset + size) >= len(text):
        return text[offset:]
    end = text.rfind("\n", end - size // 10, end) + 1 or end
    where = f"Characters {offset} to {end} of {len(text)}"
    return f"{text[offset:end]}\n[{where}. For more, {how} with offset {end}.]"


async def _convert(page: str, url: str, format: Format) -> str:
    command = [*module_command("agent_server.web.markup"), format]
    given = f"{url}\n{page}".encode()  # a URL can hold a token, so it is no argument
    with anyio.move_on_after(_CONVERSION_SECONDS):
        done = await anyio.run_process(command, input=given, check=False)
        if done.returncode == 0:
            return done.stdout.decode()
        if done.returncode == 1 and b"MemoryError" not in done.stderr:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
            raise ToolError(f'The page cannot be converted ({said}). Try format "html".')
    raise ToolError('The page takes too much time or memory to convert. Try format "html".')
