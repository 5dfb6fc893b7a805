"""Everything that the screen shows about a session, and how each update changes it."""

from typing import NamedTuple

from terminal_client.choices import choices_of
from terminal_client.screen.entries import Card, Entry, Json, Message, Voice
from terminal_client.slash_commands import SlashCommand, announced

_VOICES: dict[str, Voice] = {
    "user_message_chunk": "user",
    "agent_message_chunk": "agent",
    "agent_thought_chunk": "thought",
}
_CONTEXT_WARNINGS = (0.75, 0.9)


class Prompt(NamedTuple):
    text: str  # as it is shown, and recalled
    blocks: list[Json]
    draft: str  # as it stood in the input, with labels for what is folded
    folded: dict[str, str | bytes]  # pastes and images, by label


class Model:
    def __init__(self, cwd: str) -> None:
        self.cwd = cwd
        self.commands: dict[str, SlashCommand] = {}
        self.options: dict[str, str] = {}
        self.modes_asked_for: list[str] = []  # and not yet confirmed
        self.queue: list[Prompt] = []
        self.queueing = True  # otherwise Enter steers a running turn
        self.connection = "starting"  # shown until there is a session
        self.show_details = self.show_sidebar = self.focused = False
        self.working_since: float | None = None
        self.waiting = 0  # questions that the user has not been shown yet
        self.flash = ""
        self.begin_session("")

    def begin_session(self, session_id: str) -> None:
        self.session_id, self.title = session_id, ""
        self.entries: list[Entry] = []
        self.running: dict[str, Card] = {}
        self.plan: list[Json] = []
        self.runs_own_command = False  # one that the user began with `!`
        self.usage: Json = {}
        self.status: Json = {}
        self._warned_at = 0.0

    @property
    def context_used(self) -> float:
        return min(1.0, self.usage["used"] / self.usage["size"]) if self.usage else 0.0

    def add(self, entry: Entry) -> None:
        self.end_message()
        self.entries.append(entry)

    def slip_in(self, message: Message) -> None:
        """Before a reply that is still streaming, so as not to break it in two."""
        streaming = self._open_message() is not None
        self.entries.insert(len(self.entries) - streaming, message)

    def say(self, text: str, voice: Voice = "info") -> None:
        self.slip_in(Message(voice, text))

    def end_message(self) -> None:
        if message := self._open_message():
            message.open = False

    def set_options(self, described: Json) -> None:
        chosen = choices_of(described)
        if chosen.get("model") != self.options.get("model"):
            self._warned_at = 0.0
        if chosen.get("mode") in self.modes_asked_for[:-1]:  # the echo of an earlier key press
            chosen["mode"] = self.modes_asked_for[-1]
        self.options = chosen

    def apply(self, update: Json) -> None:
        match kind := update["sessionUpdate"]:
            case "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk":
                self._add_chunk(_VOICES[kind], update.get("messageId", ""), update["content"])
            case "tool_call":
                self.running[update["toolCallId"]] = card = Card(update, self.runs_own_command)
                self.add(card)
            case "tool_call_update" if update["toolCallId"] in self.running:
                self.running[update["toolCallId"]].apply(update)
                if not self.running[update["toolCallId"]].running:
                    del self.running[update["toolCallId"]]
            case "plan":
                self.plan = update["entries"]
            case "notice":
                self.add(
                    Message("info" if update["severity"] == "info" else "warning", update["title"])
                )
            case "usage_update":
                self.usage = update
                self._watch_context()
            case "config_option_update":
                self.set_options(update)
            case "session_info_update":
                self.title = update.get("title") or self.title
            case "available_commands_update":
                self.commands = announced(update)

    def _open_message(self) -> Message | None:
        last = self.entries[-1] if self.entries else None
        return last if isinstance(last, Message) and last.open else None

    def _add_chunk(self, voice: Voice, message_id: str, content: Json) -> None:
        text = content.get("text", f" [{content.get('name') or content['type']}]")
        if (message := self._open_message()) and message.id == message_id:
            message.add(text)
        else:
            self.add(Message(voice, text, message_id))

    def _watch_context(self) -> None:
        """Each level warns once, and again after the context has shrunk below it."""
        level = max((mark for mark in _CONTEXT_WARNINGS if self.context_used >= mark), default=0.0)
        if level > self._warned_at:
            text = f"The context is {self.context_used:.0%} full. /compact folds it now."
            self.add(Message("warning", text))
        self._warned_at = level
