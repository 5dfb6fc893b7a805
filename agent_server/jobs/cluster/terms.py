"""On a worker: hold a child to its parent's mode, rules, hooks and budgets."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import get_args

from a3s_acp.codec import Json, loads
from a3s_acp.shapes import parse
from agent_server.config.places import Places
from agent_server.config.schema import HookConfig
from agent_server.errors import Failure
from agent_server.facts.types import Spend
from agent_server.jobs.cluster.messages import CallEvent, Checked, Order, Rules, Terms
from agent_server.jobs.cluster.worker import ANSWER_SECONDS, Line
from agent_server.policy.gate import Gate
from agent_server.policy.rules import Rule, parse_rule
from agent_server.policy.scopes import THIS_SESSION, Scope
from agent_server.session.budget import tokens_spent
from agent_server.session.events import Approval, Event, Question
from agent_server.session.hooks import Hook
from agent_server.session.rights import Rights
from agent_server.session.session import Session


class _ParentsRule(Rule):
    """It knows a path in the copy by the name that the parent has for it."""

    there: Places

    def covers_path(self, path: str, places: Places) -> bool:
        root, here = places.origin or places.root, Path(places.in_origin(path))
        if here.is_relative_to(root):
            return super().covers_path(str(self.there.root / here.relative_to(root)), self.there)
        return super().covers_path(path, places)

    def named_path(self, places: Places) -> str | None:
        named = super().named_path(self.there)
        if named and Path(named).is_relative_to(self.there.root):
            return str(places.root / Path(named).relative_to(self.there.root))
        return super().named_path(places)


def scopes_of(rules: Sequence[Rules], order: Order) -> list[Scope]:
    there = Places(Path(order.home), Path(order.cwd), Path(order.root))

    def read(texts: Sequence[str]) -> list[Rule]:
        found = [_ParentsRule(*parse_rule(text)) for text in texts]
        for rule in found:
            rule.there = there
        return [*found]

    return [
        Scope(source, read(allow), read(ask), read(deny), None if only is None else read(only))
        for source, allow, ask, deny, only in rules
    ]


class _LentRights(Rights):
    """The worker's own rules can only take rights away."""

    of_parent: Sequence[Scope] = ()

    def gate(self, mode: str, narrower: Sequence[Scope], sandboxed: bool, mark: str | None) -> Gate:
        gate = super().gate(mode, (), sandboxed, mark)
        own = (s if s.source == THIS_SESSION else s._replace(allow=()) for s in gate.scopes)
        return gate._replace(scopes=[*self.of_parent, *own, *narrower])


class StandIn:
    """Makes a root session on the worker stand for the parent. It has nobody to ask."""

    attended = False

    def __init__(self, root: Session, order: Order, line: Line) -> None:
        self._root, self._order, self._line = root, order, line
        self._spends: list[Spend] = []
        self._rights = _LentRights((), (root.shell.spill_folder, root.confinement.temporary))
        self._rights.skill_folders = root.rights.skill_folders
        self._rights.load(root.catalog.config, ())
        root.rights = self._rights
        root.subscribers.append(self)
        for event in get_args(CallEvent):
            config = HookConfig(event, timeout=2 * ANSWER_SECONDS)  # the line gives up first
            root.hooks.of_clients.append(Hook(config, "of the parent", partial(self._check, event)))
        self._adopt(order.terms)

    def take_spends(self) -> list[Spend]:
        """Those that the parent has yet to hear of."""
        spends, self._spends = self._spends, []
        return spends

    def notify(self, event: Event) -> None:
        if isinstance(event, Spend):
            self._spends.append(event)

    async def approve(self, approval: Approval) -> None:
        return None

    async def ask(self, question: Question) -> None:
        return None

    def _adopt(self, terms: Terms) -> None:
        root, self._hooked = self._root, terms.hooked
        root.choose("mode", terms.mode)
        self._rights.of_parent = scopes_of(terms.rules, self._order)
        root.spent = terms.spent
        if terms.tokens_left is not None:
            root.turn.budget = tokens_spent(root) + terms.tokens_left
        if terms.untrusted:
            root.mark_untrusted(terms.untrusted)

    async def _check(self, event: str, payload: Json) -> Json:
        call = payload if event in self._hooked else None
        question = {"type": "check", "event": event, "call": call, "spends": self.take_spends()}
        checked = parse(Checked, loads(await self._line.ask(question)))
        self._adopt(checked.terms)
        if checked.doubt:
            raise Failure(checked.doubt)
        if event == "PreToolUse" and (problem := await self._lack_of_sandbox(payload["tool"])):
            return {"decision": "deny", "message": f"auto mode needs a sandbox. {problem}"}
        return checked.ruling

    async def _lack_of_sandbox(self, name: str) -> str | None:
        """Without one, a command that a rule allows would reach further than at the parent's."""
        tool = self._root.toolbox.find(name)
        if self._root.mode != "auto" or (tool and tool.kind in ("read", "search", "edit")):
            return None
        [child] = self._root.background.children.values()
        await child.confinement.start()
        return child.confinement.problem
