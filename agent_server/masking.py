"""The keys that this process knows, kept out of everything that it shows, stores or sends."""

import re

MASK = "[masked]"
SECRET_NAME = re.compile(r"key|token|secret|passw|auth|cookie|credential", re.IGNORECASE)

# Shorter values are placeholders such as "ollama", which ordinary text contains too.
_SHORTEST = 10
_secrets: list[str] = []


def remember(secret: str) -> None:
    secret = secret.strip().removeprefix("Bearer ").removeprefix("Basic ")
    if len(secret) >= _SHORTEST and secret not in _secrets:
        _secrets.append(secret)
        _secrets.sort(key=len, reverse=True)


def mask(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text


def holds_secret(text: str) -> bool:
    return any(secret in text for secret in _secrets)


def undecided_tail(text: str) -> int:
    """How many of the last characters could be the start of a key that is still arriving."""
    sizes = (
        size
        for secret in _secrets
        for size in range(1, len(secret))
        if text.endswith(secret[:size])
    )
    return max(sizes, default=0)
