"""From the gate's verdict to a yes or a no, asking the user where it says so."""

from collections.abc import Callable, Sequence

from agent_server.errors import in_words
from agent_server.facts.types import CallOpened, CallResult, Change, new_id
from agent_server.masking import mask
from agent_server.policy.gate import Verdict
from agent_server.policy.rules import parse_rule
from agent_server.session.events import Approval, Notice, Option
from agent_server.session.session import Session
from agent_server.session.turn_notes import Denial

_REJECT = Option("reject_once", "Reject", "reject")


class Denied(Exception):
    """Its message is for the model."""


async def authorize(
    session: Session, call: CallOpened, judge: Callable[[], Verdict], changes: Sequence[Change] = ()
) -> Verdict:
    """The verdict under which the call goes ahead, or Denied."""
    if (verdict := judge()).action == "ask":
        async with session.root.approvals:
            if (verdict := judge()).action == "ask":  # an "always" ahead in the queue may cover it
                await _ask(session, call, verdict, changes)
                if (now := judge()).action != "deny":  # the mode may have changed meanwhile
                    return verdict._replace(reason=f"the user ({verdict.reason})")
                verdict = now
    if verdict.action == "deny":
        raise deny(session, call, verdict.reason, "Do not try another way to do the same.")
    return verdict


def deny(session: Session, call: CallOpened, reason: str, advice: str = "") -> Denied:
    turn = session.root.turn
    turn.denials.append(Denial(call.name, call.title, mask(reason)))
    turn.blocked |= call.kind not in ("read", "search")
    return Denied(f"Denied: {reason}. {advice}".strip())


async def confirm(session: Session, title: str, document: str, unasked: bool = True) -> bool:
    """Show what a command of the user's own is about to do. `unasked` holds if nobody answers."""
    call, yes = CallOpened(new_id(), "confirm", title), Option("allow_once", "Go ahead", "once")
    agreed = False
    session.emit(call)
    try:
        decision = await session.approve(Approval(call, title, [yes, _REJECT], document=document))
        agreed = unasked if decision is None else decision.option == yes
    finally:
        session.emit(CallResult(call.id, "ok" if agreed else "denied", ""))
    return agreed


async def _ask(
    session: Session, call: CallOpened, verdict: Verdict, changes: Sequence[Change]
) -> None:
    grants = verdict.grants or ()
    extent = "for this session" if call.kind == "fetch" and grants else "once"
    once = Option(
        "allow_once", f"Allow {extent}{', outside the sandbox' * verdict.leaves_sandbox}", "once"
    )
    always = Option("allow_always", mask(f"Always allow {', '.join(grants)}"), "always")
    options = [once, always, _REJECT] if grants else [once, _REJECT]
    decision = await session.approve(Approval(call, verdict.reason, options, changes))
    session.checkpoints.forget_last_look()  # the user has had time to change files
    if decision is None:
        advice = f"Do what you can without it, and say what is left. {verdict.advice}"
        raise deny(session, call, f"{verdict.reason}, and nobody is there to approve", advice)
    if decision.option not in (once, always):
        advice = f"Do not repeat it; ask what to do. {verdict.advice}"
        said = f"The user says: {decision.message}" if decision.message else advice
        raise deny(session, call, "the user rejected it", said)
    if decision.option == always:
        try:
            session.rights.grants.add(grants)
        except OSError as error:
            session.rights.for_now += map(parse_rule, grants)
            session.emit(Notice("warning", f"Allowed for this session only. {in_words(error)}"))
