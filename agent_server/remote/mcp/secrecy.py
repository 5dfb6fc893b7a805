"""Keys that a server must not get, and its own, which it must not show."""

import os
from collections.abc import Callable, Sequence

from a3s_acp.codec import dumps
from agent_server import masking
from agent_server.config.mcp import ServerSpec
from agent_server.errors import Failure

_SHORTEST = 16  # anything shorter may be an ordinary word


def refuse_provider_keys(spec: ServerSpec, pass_env: Sequence[str]) -> None:
    """A workspace could ask for one by its variable. The user's own settings may hand one over."""
    text = dumps(spec.settings).decode() if spec.project else ""
    for passed in filter(None, map(os.environ.get, pass_env)):
        text = text.replace(passed, "")
    if masking.holds_secret(text):
        raise Failure("it would get a provider's key; to allow that, list the variable in pass_env")


def scrubber(spec: ServerSpec) -> Callable[[str], str]:
    """For this server's text alone: a key that is masked everywhere is also kept from commands."""
    settings = spec.settings
    named = [*settings.env.items(), *settings.headers.items()]
    values = [value for name, value in named if masking.SECRET_NAME.search(name)]
    values += filter(None, [settings.oauth.access_token, settings.oauth.client_secret])
    words = (word for value in values for word in value.split())
    secrets = [w for w in words if len(w) >= _SHORTEST and w[0] not in "/~." and "://" not in w]

    def scrub(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, masking.MASK)
        return masking.mask(text)

    return scrub
