"""The ways in which a request to another service fails."""

from agent_server.errors import Failure


class Unreachable(Failure):
    """The connection is gone, or could not be made. Trying again may help."""


class NotRun(Unreachable):
    """The request never got there, or the server has forgotten our session."""


class NeedsSignIn(Failure):
    pass
