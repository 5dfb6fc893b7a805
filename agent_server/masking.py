"""The keys that this process knows, kept out of everything that it shows, stores or sends."""

import os
import re

MASK = "[masked]"
SECRET_NAME = re.compile(r"key|token|secret|passw|auth|cookie|credential", re.IGNORECASE)

# What people give a server that wants no key. Ordinary text has such words too.
_PLACEHOLDER = re.compile(
    r".{0,9}|[a-z]{10,12}|(sk-)?(not?|dummy|none)([-_ ][a-z]+)+", re.IGNORECASE
)
_secrets: list[str] = []


def remember(secret: str) -> None:
    secret = secret.strip().removeprefix("Bearer ").removeprefix("Basic ")
    if not _PLACEHOLDER.fullmatch(secret) and secret not in _secrets:
        _secrets.append(secret)
        _secrets.sort(key=len, reverse=True)


def mask(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text


def holds_secret(text: str) -> bool:
    return any(secret in text for secret in _secrets)


class StreamMask:
    """Masks bytes as they arrive, so that no later cut can leave half of a key in view."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """Holds back an end that could be the start of a key, until `data` is empty."""
        ready, undecided = self._held + data, 0
        keys = [os.fsencode(secret) for secret in _secrets]
        for key in keys:
            ready = ready.replace(key, MASK.encode())
        for key in keys if data else ():
            start = ready.find(key[:1], -len(key))
            while start >= 0 and not key.startswith(ready[start:]):
                start = ready.find(key[:1], start + 1)
            undecided = max(undecided, len(ready) - start if start >= 0 else 0)
        self._held = ready[len(ready) - undecided :]
        return ready[: len(ready) - undecided]
