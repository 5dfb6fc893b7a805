"""What a session needs to know about its past, kept up to date one fact at a time."""

from collections.abc import Iterable, Iterator

from a3s_acp.codec import Json
from agent_server.facts.types import (
    Budget,
    CallAllowed,
    CallOpened,
    CallResult,
    Choices,
    Developing,
    Draft,
    Fact,
    FilesChanged,
    Fold,
    GoalSet,
    GoalStep,
    Header,
    Plan,
    Preamble,
    Redo,
    Reminder,
    Reply,
    Retraction,
    Roots,
    Spawned,
    Spend,
    Step,
    Title,
    TurnEnd,
    Undo,
    Untrusted,
    UserMessage,
    Version,
    ViewLink,
)

EFFECTS_UNKNOWN = "Interrupted while running; its effects are unknown. Check before repeating it."
NEVER_RAN = "Interrupted before it ran; nothing was done."
_MOST_DENSITY = 4.0  # a token to each byte


class Totals:
    def __init__(self) -> None:
        self.input = self.output = self.cached = 0
        self.cost: float | None = 0.0  # None once any request had no price

    def add(self, spend: Spend) -> None:
        self.input += spend.input
        self.output += spend.output
        self.cached += spend.cache_read
        self.cost = None if self.cost is None or spend.cost is None else self.cost + spend.cost


class State:
    """Holds no message bodies, so it stays small. A fold saves it, so its fields are plain data."""

    def __init__(self) -> None:
        self.choices = Choices("default", "medium")
        self.title: str | None = None
        self.preamble: Preamble | None = None
        self.preambles = 0
        self.told: dict[str, str] = {}
        self.plan: list[Step] = []
        self.seen: dict[str, str] = {}
        self.totals, self.turn_totals = Totals(), Totals()
        self.context_used = 0
        self.density = 1.0  # the provider's tokens for each rough one
        self.size_after_fold = 0  # in rough tokens
        self.budget: int | None = None
        self.in_turn = False
        self.unanswered: dict[str, int] = {}  # id: size, of what no model has accepted yet
        self.changed: dict[str, tuple[Version | None, Version | None]] = {}  # first and last
        self.keys: dict[str, str] = {}  # a client's key: the message that was sent with it
        self.origin = ""
        self.roots: list[str] = []
        self.client_roots: list[str] = []
        self.untrusted: str | None = None
        self.spawned: dict[str, Json] = {}  # id: its title, and whether it is collected
        self.goal: Json = {}  # the fields of its GoalSet and its last GoalStep
        self.developing: dict[str, str] = {}  # the fields of its Developing, if it has a package
        self.view: Json = {}  # the fields of its last ViewLink
        self.rewinds: dict[str, str] = {}  # the undo's id: the first message that it took back
        self.rewound_since_fold = False
        self._drafts: list[Draft] = []
        self._unopened: dict[str, str] = {}  # call id: tool name
        self._unfinished: dict[str, bool] = {}  # call id: whether it was allowed to run

    def apply(self, fact: Fact) -> None:
        if isinstance(fact, FilesChanged | Undo | Redo):
            for delta in fact.deltas:
                first = self.changed.get(delta["path"], (delta["before"],))[0]
                self.changed[delta["path"]] = first, delta["after"]
        match fact:
            case Draft():
                self._drafts.append(fact)
            case Reply():
                self._drafts.clear()
                if fact.stop != "cut":
                    self.unanswered.clear()
                self._unopened.update((call["id"], call["name"]) for call in fact.calls)
            case Spend():
                self.totals.add(fact)
                self.turn_totals.add(fact)
                if not fact.child:
                    self.context_used = fact.input + fact.output
                if fact.rough and not fact.child:
                    self.density = min(max(1.0, fact.input / fact.rough), _MOST_DENSITY)
            case CallOpened() | CallAllowed():
                self._unopened.pop(fact.id, None)
                self._unfinished[fact.id] = isinstance(fact, CallAllowed)
            case CallResult():
                self._unfinished.pop(fact.id, None)
                self._unopened.pop(fact.id, None)
                self.seen.update(fact.seen)
                if not fact.aside:
                    self.unanswered[fact.id] = len(fact.output)
            case UserMessage():
                self.in_turn = True
                if fact.key:
                    self.keys[fact.key] = fact.id
                self.turn_totals = self.turn_totals if fact.steers else Totals()
                size = sum(len(str(part.get("text", ""))) for part in fact.parts)
                self.unanswered[fact.id] = size
            case TurnEnd():
                self.in_turn = False
                if self.goal.get("status") == "active":
                    self.goal |= {"status": "paused", "note": fact.error or self.goal["note"]}
            case Developing():
                self.developing = fact._asdict() if fact.path else {}
            case ViewLink():
                self.view = fact._asdict()
            case GoalSet():
                self.goal = fact._asdict() | GoalStep("active")._asdict()
            case GoalStep():
                self.goal |= fact._asdict()
            case Header():
                self.origin = fact.origin or fact.id
            case Choices():
                self.choices = fact
            case Title():
                self.title = fact.text
            case Preamble():
                self.told = dict(fact.sections)
                self.preamble = fact
                self.preambles += 1
            case Reminder(text, str(topic)):
                self.told[topic] = text
            case Roots():
                self.roots, self.client_roots = fact
            case Spawned():
                self.spawned[fact.id] = {"title": fact.title, "collected": fact.collected}
            case Untrusted():
                self.untrusted = self.untrusted or fact.source
            case Undo(rewind_to=str(message)):
                self.rewinds[fact.id] = message
                self._forget_conversation()
            case Redo(conversation=True):
                self.rewinds.pop(fact.undo, None)
                self._forget_conversation()
            case Plan():
                self.plan = fact.steps
            case Retraction():
                self.seen = {}
                for retracted in fact.ids:
                    self.unanswered.pop(retracted, None)
            case Fold():
                self.preamble, self.seen, self.rewound_since_fold = None, dict(fact.seen), False
                self.unanswered = self.unanswered if fact.first_kept else {}
                self.size_after_fold, self.context_used = fact.after, int(fact.after * self.density)
            case Budget():
                self.budget = fact.until

    def saved(self) -> Json:
        """For a fold, after which the prompt is made anew."""
        return vars(self) | {
            "preamble": None,
            "told": dict.fromkeys(self.told, ""),
            "choices": self.choices._asdict(),
            "totals": vars(self.totals),
            "turn_totals": vars(self.turn_totals),
        }

    @classmethod
    def restored(cls, saved: Json) -> "State | None":
        """None if it was saved with other fields, as by another release."""
        state = cls()
        if _field_names(saved) != _field_names(state.saved()):
            return None
        vars(state.totals).update(saved["totals"])
        vars(state.turn_totals).update(saved["turn_totals"])
        totals = {"totals": state.totals, "turn_totals": state.turn_totals}
        vars(state).update(saved | totals, choices=Choices(**saved["choices"]))
        return state

    @property
    def uncollected(self) -> list[str]:
        return [child for child, about in self.spawned.items() if not about["collected"]]

    def current(self, facts: Iterable[Fact]) -> Iterator[Fact]:
        """Without the stretches that were rewound."""
        ends = {message: undo for undo, message in self.rewinds.items()}
        until = None
        for fact in facts:
            if until is None and isinstance(fact, UserMessage):
                until = ends.get(fact.id)
            if until is None:
                yield fact
            elif isinstance(fact, Undo) and fact.id == until:
                until = None

    def _forget_conversation(self) -> None:
        """What the model knew may be gone, so the next request tells it everything anew."""
        self.preamble, self.plan, self.seen, self.unanswered = None, [], {}, {}
        self.rewound_since_fold, self.size_after_fold = True, 0

    def loose_ends(self) -> Iterator[Fact]:
        """The facts that close whatever a cancel, a failure or a crash left open."""
        if self._drafts:
            model = self.preamble.model if self.preamble else ""
            text = "".join(draft.text for draft in self._drafts)
            thought = "".join(draft.thought for draft in self._drafts)
            yield Reply(self._drafts[0].id, model, "interrupted", text, thought)
        for call_id, name in list(self._unopened.items()):
            yield CallOpened(call_id, name, name)
        for call_id, ran in list(self._unfinished.items()):
            yield CallResult(call_id, "interrupted", EFFECTS_UNKNOWN if ran else NEVER_RAN)


def _field_names(saved: Json) -> list[set[str]]:
    return [{*saved}, {*saved.get("choices", ())}, {*saved.get("totals", ())}]
