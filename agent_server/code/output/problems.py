"""One pass over a program's output, which gives its errors, failed tests and stack traces."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from agent_server.code.output import forms
from agent_server.code.output.lines import plain_lines

MAX_PROBLEMS = 5000
_MAX_MESSAGE = 8  # lines
_MAX_FRAMES = 200

Fields = dict[str, str]


class Frame(NamedTuple):
    path: str
    line: int
    column: int = 0
    function: str = ""


class Problem:
    def __init__(self, severity: str = "error", test: str = "") -> None:
        self.severity, self.test = severity, test
        self.message: list[str] = []
        self.frames: list[Frame] = []  # the innermost first

    @property
    def is_blank(self) -> bool:
        return not (self.message or self.frames)

    def say(self, text: str | None) -> None:
        if text and text.strip() and len(self.message) < _MAX_MESSAGE:
            self.message.append(text.strip())


class Reader:
    """Each role in `forms` is a method. `_style` says how the lines after a match are read."""

    def __init__(self, output: str) -> None:
        self.problems: list[Problem] = []
        self.totals: list[str] = []
        self._current = Problem()
        self._style = self._function_name = self._go_test = self._title = ""
        self._folders: list[str] = []
        self._go_problems: list[Problem] = []  # of the package that is running
        self._go_failures: set[str] = set()
        self._pytest_cases: dict[str, list[Problem]] = {}
        self._fallbacks: list[Problem] = []
        self.stopped = False
        for line in plain_lines(output):
            if len(self.problems) + len(self._go_problems) >= MAX_PROBLEMS:
                self.stopped = True
                break
            self._read(line)
        self._go_package({})
        if all(problem.severity == "warning" for problem in self.problems):
            self.problems += self._fallbacks

    def _read(self, line: str) -> None:
        if self._continues(line) or not line:
            return
        self._title = self._title if line[0].isspace() else line
        for role, form in forms.FORMS:
            if found := form.match(line):
                if self._style in ("pytest", "captured") and role not in _ENDS_PYTEST:
                    return
                act: Callable[[Fields], None] = getattr(self, f"_{role}")
                act({name: text for name, text in found.groupdict().items() if text})
                return
        if label := forms.LABEL.match(line):
            self._current.say(label[1] if self._style == "labels" else None)
        elif self._style == "indented" and not line[0].isspace():
            self._style = ""
        elif self._style in ("prose", "indented") and not forms.QUOTED.match(line):
            self._current.say(line)
        elif "^" in line and self._style == "indented" and len(self._current.message) == 2:
            self._current.message.pop()  # javac quotes the source without a margin

    def _continues(self, line: str) -> bool:
        current = self._current
        if self._style == "pytest":
            if line.startswith("E "):
                current.say(line[1:])
            elif found := forms.PYTEST_FRAME.match(line):
                self._add_frame(found.groupdict(""), outermost_first=True)
            return line.startswith(("E ", " ", ">"))
        if self._style == "python" and line and not line.lstrip("| ").startswith('File "'):
            if not line.removeprefix("  | ").removeprefix("    | ").startswith(" "):
                current.say(line.lstrip("| "))
                self._style = ""
            return True
        if self._style.startswith("tap") and (not line or line.startswith("  ")):
            if found := forms.TAP_FRAME.match(line):
                is_test = "location: " in line  # a stack, if one follows, is more exact
                self._add_frame(found.groupdict(""))
                if not is_test:
                    current.frames.sort(key=lambda frame: not frame.function)
            elif found := forms.TAP_MESSAGE.match(line):
                current.say(found[1] and found[1].strip("'\""))
                self._style = "tap" if found[1] else "tap message"
            elif line.strip() == "...":
                self._style = ""
            elif line.strip().startswith(("code: ", "stack: ")):
                self._style = "tap"
            elif self._style == "tap message":
                current.say(line)
            return True
        return False

    def _open(self, fields: Fields, style: str, into: list[Problem] | None = None) -> None:
        self._current = Problem(fields.get("severity", "error").lower(), fields.get("test", ""))
        (self.problems if into is None else into).append(self._current)
        self._fill(fields, style)

    def _fill(self, fields: Fields, style: str) -> None:
        self._current.say(": ".join(filter(None, map(fields.get, ("code", "message")))))
        self._add_frame(fields)
        self._style = style

    def _add_frame(self, fields: Fields, outermost_first: bool = False) -> None:
        if "line" in fields:
            path = posixpath.join(*self._folders[-1:], fields["path"])
            function = fields.get("function", self._function_name).strip("'`")
            frame = Frame(path, int(fields["line"]), int(fields.get("column") or 0), function)
            frames = self._current.frames
            frames.insert(0 if outermost_first else len(frames), frame)
            del frames[_MAX_FRAMES:]
        self._function_name = ""

    def _folder(self, fields: Fields) -> None:
        if fields["verb"] == "Entering":
            self._folders.append(fields["path"])
        else:
            del self._folders[-1:]

    def _total(self, fields: Fields) -> None:
        self.totals.append(" ".join(fields["message"].split()))
        self._section(fields)

    def _end(self, fields: Fields) -> None:
        self._current, self._style = Problem(), ""

    _section = _end

    def _backtrace(self, fields: Fields) -> None:
        self._style = ""

    def _diagnostic(self, fields: Fields) -> None:
        self._open(fields, "indented")

    def _raised(self, fields: Fields) -> None:
        self._open(fields, "")

    def _heading(self, fields: Fields) -> None:
        self._open(fields, "labels")

    def _lint_row(self, fields: Fields) -> None:
        """ESLint names the file once, above its rows."""
        message = " ".join(fields["message"].split())
        self._open({**fields, "path": self._title, "message": message}, "")

    def _lint_code(self, fields: Fields) -> None:
        """Ruff's heading looks like any line of a log, so it counts only once a place follows."""
        self._open(fields, "unplaced", [])

    def _conftest(self, fields: Fields) -> None:
        self._open(fields, "pytest")

    def _last_resort(self, fields: Fields) -> None:
        """It says only that something failed, which is worth saying if nothing else does."""
        if len(self._fallbacks) < _MAX_MESSAGE:
            self._open(
                {**fields, "message": fields["message"].replace("] ", ": ")}, "", self._fallbacks
            )

    def _case(self, fields: Fields) -> None:
        self._open(fields, "")

    def _explained_case(self, fields: Fields) -> None:
        self._open(fields, "prose")

    def _tap_case(self, fields: Fields) -> None:
        self._open(fields, "tap")

    def _awaits_cause(self) -> bool:
        return bool(self._current.test) and self._current.is_blank

    def _thrown(self, fields: Fields) -> None:
        (self._fill if self._awaits_cause() else self._open)(fields, "prose")

    def _panic(self, fields: Fields) -> None:
        thread = fields.pop("test", "")
        self._thrown(fields if thread in ("main", "<unnamed>") else {**fields, "test": thread})

    def _traceback(self, fields: Fields) -> None:
        self._thrown(fields)
        self._style = "python"

    def _python_frame(self, fields: Fields) -> None:
        if self._style != "python":  # a syntax error has no heading
            self._traceback({})
        self._add_frame(fields, outermost_first=True)

    def _frame(self, fields: Fields) -> None:
        self.problems += [self._current] * (self._style == "unplaced")
        self._add_frame(fields)
        self._style = "labels" * (self._style == "labels")

    def _jvm_frame(self, fields: Fields) -> None:
        package = fields["function"].split(".")[:-2]
        self._frame({**fields, "path": "/".join([*package, fields["path"]])})

    def _function(self, fields: Fields) -> None:
        self._function_name = fields.get("function") or fields["go"].rpartition("/")[2]

    def _pytest_case(self, fields: Fields) -> None:
        self._open(fields, "pytest")
        name = fields["test"].removeprefix("ERROR ").removeprefix("collecting ")
        name = name.removeprefix("at setup of ").removeprefix("at teardown of ")
        self._pytest_cases.setdefault(name, []).append(self._current)

    def _pytest_captured(self, fields: Fields) -> None:
        self._style = "captured"

    def _pytest_result(self, fields: Fields) -> None:
        """The summary has the name that reruns the test, and under --tb=no all that there is."""
        file, _, name = fields["test"].partition("::")
        if cases := self._pytest_cases.get(name.replace("::", ".") or file):
            cases.pop(0).test = fields["test"]
        else:
            self._open(fields, "")

    def _go_running(self, fields: Fields) -> None:
        self._go_test, self._style = fields["test"], ""

    def _go_failed(self, fields: Fields) -> None:
        self._go_running(fields)
        self._go_failures.add(self._go_test)
        self._open(fields, "", self._go_problems)

    def _go_passed(self, fields: Fields) -> None:
        while self._go_problems and self._go_problems[-1].test == fields["test"]:
            self._go_problems.pop()
        self._end(fields)

    def _go_log(self, fields: Fields) -> None:
        self._open({**fields, "test": self._go_test}, "indented", self._go_problems)

    def _go_package(self, fields: Fields) -> None:
        """Only now is it known which lines came from failed tests, and from which folder."""
        failed = [each for each in self._go_problems if each.test in self._go_failures]
        explained = {each.test for each in failed if not each.is_blank}
        parents = {posixpath.dirname(test) for test in self._go_failures}
        for problem in failed:
            if not problem.is_blank or not (problem.test in explained or problem.test in parents):
                problem.frames[:1] = [
                    frame._replace(path=posixpath.join(fields.get("path", ""), frame.path))
                    for frame in problem.frames[:1]
                ]
                self.problems.append(problem)
        self._go_problems, self._go_failures = [], set()
        self._end(fields)


_ENDS_PYTEST = ("pytest_case", "pytest_captured", "section", "total")
