"""What commands return: data that every client draws in its own way."""

import re
import shlex
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict, assert_never

_CONTEXT = 3

Opcode = tuple[str, int, int, int, int]


class Document(TypedDict):
    type: Literal["document"]
    text: str
    format: Literal["text", "markdown"]


class Row(TypedDict):
    cells: list[str]
    command: NotRequired[str]


class Table(TypedDict):
    type: Literal["table"]
    columns: list[str]
    rows: list[Row]
    refresh: NotRequired[Annotated[float, "Seconds after which to run the command again"]]


class Choice(TypedDict):
    label: str
    command: str
    detail: NotRequired[str]
    current: NotRequired[bool]
    group: NotRequired[Annotated[str, "The tab that it is under"]]


class Picker(TypedDict):
    type: Literal["picker"]
    title: str
    choices: list[Choice]
    ordered: NotRequired[Annotated[bool, "The choices are steps on one scale"]]
    consent: NotRequired[Annotated[bool, "The title is a question to answer only deliberately"]]


class FormField(TypedDict):
    name: str
    label: str
    default: NotRequired[str]
    secret: NotRequired[bool]


class Form(TypedDict):
    """Submitted by running `command` with the fields' values as further arguments."""

    type: Literal["form"]
    title: str
    fields: list[FormField]
    command: str


class Diff(TypedDict):
    type: Literal["diff"]
    path: str
    oldText: NotRequired[str]
    newText: str


class TreeNode(TypedDict):
    label: str
    depth: int
    command: NotRequired[str]


class Tree(TypedDict):
    type: Literal["tree"]
    nodes: list[TreeNode]


class Link(TypedDict):
    """A URL, or with `edit`, the path of a file to open in the user's editor."""

    type: Literal["link"]
    target: str
    edit: bool


View = Document | Table | Picker | Form | Diff | Tree | Link


class Fence(NamedTuple):
    """A Markdown code block that its content cannot close."""

    text: str
    language: str = ""

    def __str__(self) -> str:
        ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", self.text))])
        return f"{ticks}{self.language}\n{self.text.rstrip()}\n{ticks}"


def text(content: str) -> Document:
    return {"type": "document", "text": content, "format": "text"}


def table(columns: list[str], rows: list[list[str]]) -> Table:
    return {"type": "table", "columns": columns, "rows": [{"cells": cells} for cells in rows]}


def picker(title: str, offered: dict[str, tuple[str, str]]) -> Picker:
    """From each choice's command to its label and detail."""
    choices: list[Choice] = [
        {"label": label, "detail": detail, "command": line}
        for line, (label, detail) in offered.items()
    ]
    return {"type": "picker", "title": title, "choices": choices}


def consent(question: str, offered: dict[str, tuple[str, str]]) -> Picker:
    return {**picker(question, offered), "consent": True}


def form(title: str, fields: list[FormField], command: str) -> Form:
    return {"type": "form", "title": title, "fields": fields, "command": command}


def footnoted(columns: list[str], rows: list[Row], *notes: str) -> Table:
    """Each note that is not empty becomes a last row, in the second column."""
    last: list[Row] = [{"cells": ["", note, *[""] * (len(columns) - 2)]} for note in notes if note]
    return {"type": "table", "columns": columns, "rows": rows + last}


def yes_or_no(question: str, words: list[str]) -> Picker:
    """The answer is one more word for the command."""
    lines = {answer: shlex.join([*words, answer]) for answer in ("no", "yes")}
    offered = {line: (answer, line) for answer, line in lines.items()}
    return consent(question, offered)


def changed_stretches(old: str, new: str) -> tuple[list[str], list[str], list[list[Opcode]]]:
    """Both texts' lines, and difflib's operations for each hunk."""
    from a3s_acp.matching import LineMatcher

    before, after = (re.findall(r"[^\n]*\n|[^\n]+", side) for side in (old, new))
    # Only the middle is compared, so a small change to a large file is quick.
    size = min(len(before), len(after))
    head = max(0, next((n for n in range(size) if before[n] != after[n]), size) - _CONTEXT)
    differing = (n for n in range(size - head) if before[-1 - n] != after[-1 - n])
    tail = max(0, next(differing, size - head) - 2 * _CONTEXT)
    middles = before[head : len(before) - tail], after[head : len(after) - tail]
    hunks: list[list[Opcode]] = [
        [(change, a + head, b + head, c + head, d + head) for change, a, b, c, d in hunk]
        for hunk in LineMatcher(*middles).get_grouped_opcodes(_CONTEXT)
    ]
    return before, after, hunks


def unified_diff(path: str, old: str | None, new: str) -> str:
    before, after, hunks = changed_stretches(old or "", new)
    lines = [f"--- {'/dev/null' if old is None else path}\n", f"+++ {path}\n"] if hunks else []
    for hunk in hunks:
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n")
        for change, old_start, old_end, new_start, new_end in hunk:
            lines += ((" " if change == "equal" else "-") + s for s in before[old_start:old_end])
            lines += () if change == "equal" else ("+" + s for s in after[new_start:new_end])
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def inert(content: str) -> str:
    """Text as one line of Markdown that shows just that text."""
    return re.sub(r"[\\`*_\[\]<>|#&~]", r"\\\g<0>", " ".join(content.split()))


def to_markdown(view: View) -> str:
    """For clients that know no views."""
    match view["type"]:
        case "document":
            return view["text"] if view["format"] == "markdown" else str(Fence(view["text"]))
        case "table":
            rows = [view["columns"], *(row["cells"] for row in view["rows"])]
            lines = [f"| {' | '.join(map(inert, cells))} |" for cells in rows]
            return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
        case "picker":
            items = [
                f"- {inert('/' + choice['command'])}"
                + (" (current)" if choice.get("current") else "")
                + (f": {inert(choice['detail'])}" if choice.get("detail") else "")
                for choice in view["choices"]
            ]
            return "\n".join([inert(view["title"]), "", *items])
        case "form":
            return f"{inert(view['title'])}\n\n{Fence('/' + form_usage(view))}"
        case "diff":
            patch = unified_diff(view["path"], view.get("oldText"), view["newText"])
            return str(Fence(patch, "diff"))
        case "tree":
            return "\n".join(f"{'  ' * n['depth']}- {inert(n['label'])}" for n in view["nodes"])
        case "link":
            from urllib.parse import quote

            scheme = "file://" if view["edit"] else ""
            return f"[{inert(view['target'])}]({scheme}{quote(view['target'], safe=':/?=&%#')})"
        case _:
            assert_never(view)


def form_usage(form: Form) -> str:
    values = (field.get("default") or field["name"].upper() for field in form["fields"])
    return f"{form['command']} {shlex.join(values)}"
