"""What sets a child session apart."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_server.policy.scopes import Scope

DELEGATING = ("task", "parallel_task", "agent_spawn", "agent_wait", "agent_list", "agent_cancel")


class Role(NamedTuple):
    name: str
    brief: str
    read_only: bool
    withheld_tools: Sequence[str]
    scopes: Sequence[Scope] = ()  # they grant only what the user has agreed to for this child
    model: str | None = None  # None is the parent's
    max_steps: int | None = None
    may_ask: bool = True  # if not, what needs approval is denied
    listed: bool = False  # one of several, so a client that knows no children shows it as a call
    confined: bool = False  # in the sandbox in every mode; without one, only a reader has commands
    impartial: bool = False  # it gets no instruction files, which another agent may have written

    def under(self, parent: "Role | None") -> "Role":
        """With its parent's limits as well as its own."""
        if parent is None:
            return self
        return self._replace(
            read_only=self.read_only or parent.read_only,
            withheld_tools=[*self.withheld_tools, *parent.withheld_tools],
            scopes=[*self.scopes, *parent.scopes],
            confined=self.confined or parent.confined,
            may_ask=self.may_ask and parent.may_ask,
        )
