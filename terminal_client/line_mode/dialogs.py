"""Whatever needs an answer: approvals, the agent's questions, pickers and forms."""

import shlex
from collections.abc import Awaitable, Callable

from rich.console import Console

from a3s_acp.codec import Json
from a3s_acp.views import Choice, View
from terminal_client.inert import inert
from terminal_client.line_mode.keyboard import BACKGROUND, Keyboard
from terminal_client.line_mode.transcript import Transcript
from terminal_client.text_views import as_text, open_in_editor

_KEYS = {"allow_once": ("y", "yes"), "allow_always": ("s", "always"), "reject_once": ("n", "no")}
_SHORT = {"y": "yes", "n": "no"}

# Runs a command. None if that leaves nothing to show.
Runner = Callable[[list[str]], Awaitable[View | None]]


class Dialogs:
    on_background: Callable[[], Awaitable[None]]  # returns only if it has failed

    def __init__(self, capable_terminal: bool) -> None:
        self.transcript = Transcript(Console(highlight=False))
        self.keyboard = _line_editor() if capable_terminal else Keyboard()

    async def approve(self, request: Json) -> Json:
        self.transcript.review(request["toolCall"])
        self.transcript.line(f"Approval needed: {request['_meta']['a3s']['reason']}.", "yellow")
        options = {key: each for each in request["options"] for key in _KEYS[each["kind"]]}
        for option in request["options"]:
            self.transcript.line(f"  {_KEYS[option['kind']][0]}  {option['name']}")
        self.transcript.line("  or type what to do instead", "dim")
        while not (typed := await self._answer("Your choice: ")):
            pass
        chosen = options.get(typed.lower())
        outcome = {"outcome": "selected", "optionId": (chosen or options["n"])["optionId"]}
        return {"outcome": outcome, **({} if chosen else {"_meta": {"a3s": {"message": typed}}})}

    async def question(self, request: Json) -> Json:
        choices = request["requestedSchema"]["properties"].get("choice", {}).get("enum", [])
        for number, choice in enumerate(choices, 1):
            self.transcript.line(f"  {number}. {choice}")
        typed = await self._answer("Your answer: ")
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
        content = {"choice": numbered[typed]} if typed in numbered else {"answer": typed}
        return {"action": "accept", "content": content} if typed else {"action": "decline"}

    async def follow(self, view: View | None, run: Runner) -> bool:
        """Show a view, and run the commands that the answers lead to. False if one was skipped."""
        while view and (words := await self._respond(view)):
            view = await run(words)
        return view is None or view["type"] != "picker"

    async def _answer(self, label: str) -> str:
        """To the agent. At /bg, that is left for later."""
        while (typed := await self.keyboard.answer(label)) == BACKGROUND:
            await self.on_background()
        return typed

    async def _respond(self, view: View) -> list[str] | None:
        if view["type"] == "form":
            self.transcript.line(view["title"], "bold")
            values = []
            for field in view["fields"]:
                default = field.get("default", "")
                label = inert(field["label"] + f" [{default}]" * bool(default) + ": ")
                values.append(
                    await self.keyboard.answer(label, field.get("secret", False)) or default
                )
            return [*shlex.split(view["command"]), *values]
        if view["type"] == "document" and view["format"] == "markdown":
            self.transcript.markdown("view", view["text"])
            self.transcript.end_message()
        elif view["type"] == "table":
            self.transcript.table(view)
        elif not open_in_editor(view):
            self.transcript.line(as_text(view))
        return await self._pick(view["choices"]) if view["type"] == "picker" else None

    async def _pick(self, choices: list[Choice]) -> list[str] | None:
        while typed := (await self.keyboard.answer("Number or name (Enter skips): ")).lower():
            for number, choice in enumerate(choices, 1):
                if _SHORT.get(typed, typed) in (str(number), choice["label"].lower()):
                    return shlex.split(choice["command"])
            self.transcript.line("That is none of the choices.", "yellow")
        return None


def _line_editor() -> Keyboard:
    from terminal_client.line_mode.line_editor import LineEditor

    return LineEditor()
