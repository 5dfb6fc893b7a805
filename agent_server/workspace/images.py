"""The image formats that models take."""

import re

MAX_BYTES = 20 << 20
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
}


def media_type(data: bytes) -> str | None:
    """By content, since providers refuse an image whose stated type is wrong."""
    found = (mime for mime, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    return next(found, None)
