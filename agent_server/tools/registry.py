"""Every tool, by name. A tool's code is loaded when it is first declared or called."""

from collections.abc import Sequence
from importlib import import_module

from agent_server.facts.types import Declaration
from agent_server.session.tool import DISPATCHER, Tool

# name: module. These are declared in every request.
_EVERYDAY = {
    "read": "reading",
    "ls": "reading",
    "glob": "searching",
    "grep": "searching",
    "edit": "editing",
    "write": "editing",
    "bash": "shell",
    "update_plan": "planning",
    "ask_user": "asking",
    "task": "delegating",
    DISPATCHER: "describing",
}
# name: (module, what it is for). These cost only that line of the prompt.
_ON_DEMAND = {
    "patch": ("editing", "apply a unified diff to a file"),
    "git": ("git", "status, log, diff, branches, stashes, worktrees"),
    "job": ("shell", "list, read or stop background jobs"),
    "snapshot": ("snapshots", "mark the files' state, or restore it"),
    "permission": ("rights", "see your rights"),
    "journal": ("rights", "past actions"),
    "history": ("recalling", "search or reopen past messages"),
    "kb_search": ("recalling", "the user's documents"),
    "memory": ("remembering", "save or recall lasting facts"),
    "scratchpad": ("remembering", "your notes"),
    "connect": ("rights", "ask to reach a host"),
    "bash_outside": ("shell", "ask to leave the sandbox"),
    "present_plan": ("planning", "in plan mode, submit the plan"),
}


class Registry:
    def find(self, name: str) -> Tool | None:
        module = _EVERYDAY.get(name) or _ON_DEMAND.get(name, ("",))[0]
        return getattr(import_module(f"agent_server.tools.{module}"), name) if module else None

    def names(self) -> list[str]:
        return [*_EVERYDAY, *_ON_DEMAND]

    def declarations(self, without: Sequence[str]) -> list[Declaration]:
        tools = (self.find(name) for name in _EVERYDAY if name not in without)
        declared = {tool.name: tool.declaration() for tool in tools if tool}
        more = (f"{name} ({use})" for name, (_, use) in _ON_DEMAND.items() if name not in without)
        if DISPATCHER in declared:
            declared[DISPATCHER]["description"] += f" Tools: {'; '.join(more)}."
        return list(declared.values())
