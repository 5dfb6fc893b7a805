"""Which values a session's mode, effort and model may take."""

from agent_server.errors import BadConfig, BadInput
from agent_server.models.catalog import Catalog
from agent_server.session import briefing
from agent_server.session.effort import PROFILES


def check_choice(option: str, value: str, catalog: Catalog | None = None) -> None:
    if option == "model" and catalog:
        try:
            catalog.resolve(value or "none")
        except BadConfig as error:
            raise BadInput(str(error)) from None
        return
    known = {"mode": briefing.MODES.keys(), "effort": PROFILES.keys()}.get(option)
    if known is None:
        raise BadInput(f"There is no option {option[:100]}. There are mode, model and effort.")
    if value not in known:
        raise BadInput(f"There is no {option} {value[:100]}. Choose from: {', '.join(known)}.")
