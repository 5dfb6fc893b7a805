"""Panels that end in an answer: an approval, the agent's question, a form, a search."""

import time
from collections.abc import Callable, Sequence

from terminal_client.screen.drawing.lines import (
    BLANK,
    DIM,
    YELLOW,
    Line,
    indented,
    paragraphs,
    safe,
)
from terminal_client.screen.entries import Json
from terminal_client.screen.panels.lists import MOVES, Item, Rows
from terminal_client.screen.panels.pages import (
    Page,
    Piece,
    diff_pieces,
    markdown_pieces,
    text_pieces,
)
from terminal_client.screen.panels.panel import Panel
from terminal_client.screen.viewport import Viewport

AUTO = "switch to auto"
_DEAF_SECONDS = 0.3  # a key that comes sooner was pressed before the panel could be seen
_KEYS = {"allow_once": "y", "allow_always": "s", "reject_once": "n"}


class _Asking(Panel):
    """Something to read, and choices under it."""

    colour = YELLOW

    def __init__(self, pieces: list[Piece], choices: Sequence[Item]) -> None:
        self._page, self._rows = Page(pieces), Rows(choices)
        self._listens_from: float | None = None
        self._choices_at = 0

    def draw(self, width: int, height: int) -> list[Line]:
        self._listens_from = self._listens_from or time.monotonic() + _DEAF_SECONDS
        choices = self._rows.draw(width, max(1, height // 2))
        above = [*self._page.draw(width, height - len(choices) - 1), BLANK]
        self._choices_at = len(above)
        return above + choices

    def press(self, key: str) -> None:
        if self._listens_from is None or time.monotonic() < self._listens_from:
            return
        if key in ("up", "down"):
            self._rows.move(MOVES[key])
        elif not self._page.scroll(key):
            self._answer_to(key)

    def click(self, column: int, row: int) -> None:
        if self._rows.point_at(row - self._choices_at):
            self.press("enter")

    def wheel(self, step: int) -> None:
        for _ in range(3):
            self._page.scroll("down" if step > 0 else "up")

    def _answer_to(self, key: str) -> None:
        raise NotImplementedError


class ApprovalPanel(_Asking):
    hint = "Enter chooses · PgUp PgDn scroll · Esc rejects"

    def __init__(self, request: Json, offer_auto: bool) -> None:
        call, options = request["toolCall"], request["options"]
        self.title = "Approve: " + (
            "run a command" if call["kind"] == "execute" else call["title"][:200]
        )
        self._reject = next(o["optionId"] for o in options if o["kind"] == "reject_once")
        self.choice, self.message = self._reject, ""
        pieces = text_pieces(f"Why it asks: {request['_meta']['a3s']['reason']}\n", DIM)
        if call["kind"] == "execute" or not call.get("content"):
            pieces += text_pieces("$ " * (call["kind"] == "execute") + call["title"], "bold")
        for item in call.get("content", []):
            pieces += (
                diff_pieces(item)
                if item["type"] == "diff"
                else markdown_pieces(item["content"]["text"])
            )
        choices = [Item([_KEYS[o["kind"]], o["name"]], o["optionId"]) for o in options]
        if offer_auto:
            choices.insert(-1, Item(["a", "Allow, and switch to auto mode"], AUTO))
        super().__init__(pieces, [Item([f"{c.cells[0]}  {c.cells[1]}"], c.value) for c in choices])

    def typed(self, text: str) -> None:
        self.message = text

    def _answer_to(self, key: str) -> None:
        if self.label or key == "escape":
            if key in ("enter", "escape"):
                self.close()
            return
        by_key = (item for item in self._rows.items if item.cells[0][0] == key)
        chosen = self._rows.items[self._rows.cursor] if key == "enter" else next(by_key, None)
        if chosen and chosen.value == self._reject:
            self._rows.cursor = self._rows.items.index(chosen)
            self.label, self.hint = "what to do instead", "Enter rejects, with or without a message"
        elif chosen:
            self.choice = chosen.value
            self.close()


class QuestionPanel(_Asking):
    title, label = "Question", "your answer"
    hint = "↑↓ choose, or type · Enter answers · Esc declines"

    def __init__(self, request: Json) -> None:
        suggestions = request["requestedSchema"]["properties"].get("choice", {}).get("enum", [])
        super().__init__(markdown_pieces(request["message"]), [Item([s], s) for s in suggestions])
        self.answer: Json = {"action": "decline"}
        self._text = ""

    def typed(self, text: str) -> None:
        self._text = text.strip()

    def _answer_to(self, key: str) -> None:
        if key == "enter" and (self._text or self._rows.items):
            items, cursor = self._rows.items, self._rows.cursor
            content = {"answer": self._text} if self._text else {"choice": items[cursor].value}
            self.answer = {"action": "accept", "content": content}
        if key == "escape" or self.answer["action"] == "accept":
            self.close()


class FormPanel(Panel):
    hint = "Enter goes on · Esc cancels"

    def __init__(
        self, title: str, fields: Sequence[Json], submit: Callable[[list[str]], None]
    ) -> None:
        self.title, self._fields, self._submit = title, fields, submit
        self._values: list[str] = []
        self._ask()

    def draw(self, width: int, height: int) -> list[Line]:
        rows: list[Line] = [BLANK]
        for number, field in enumerate(self._fields):
            given = self._values[number] if number < len(self._values) else None
            shown = (
                field.get("default", "")
                if given is None
                else "•" * 8
                if field.get("secret") and given
                else given
            )
            name: Line = (
                ("bold" if number == len(self._values) else DIM, f"   {safe(field['label']):<14} "),
            )
            rows += indented(paragraphs(shown, width - 20, DIM if given is None else ""), name)
        return rows

    def typed(self, text: str) -> None:
        self._text = text

    def press(self, key: str) -> None:
        if key != "enter":
            return super().press(key)
        self._values.append(
            self._text.strip() or self._fields[len(self._values)].get("default", "")
        )
        self.set_field("")
        if len(self._values) < len(self._fields):
            return self._ask()
        self.close()
        return self._submit(self._values)

    def _ask(self) -> None:
        field = self._fields[len(self._values)]
        self.label, self.secret, self._text = field["label"], field.get("secret", False), ""


class SearchPanel(Panel):
    title, label = "Search the conversation", "find"
    hint = "Enter or ↑ earlier · ↓ later · Esc closes"

    def __init__(self, viewport: Viewport) -> None:
        self._viewport, self._text, self._found = viewport, "", True

    def draw(self, width: int, height: int) -> list[Line]:
        return [] if self._found or not self._text else [((YELLOW, " No further match."),)]

    def typed(self, text: str) -> None:
        self._text, self._found = text, self._viewport.find(text, -1)

    def press(self, key: str) -> None:
        if key in ("enter", "up", "down"):
            self._found = self._viewport.find(self._text, 1 if key == "down" else -1)
        super().press(key)

    def closed(self) -> None:
        self._viewport.find("", -1)
