"""The wheel, clicks, and dragging to copy."""

from typing import TYPE_CHECKING

from prompt_toolkit.mouse_events import MouseButton, MouseEvent, MouseEventType

from terminal_client.screen import terminal
from terminal_client.screen.drawing.lines import URL, cut, plain
from terminal_client.screen.panels.panel import Panel
from terminal_client.screen.viewport import Point

if TYPE_CHECKING:
    from terminal_client.screen.screen import Screen

WHEEL = {MouseEventType.SCROLL_UP: -1, MouseEventType.SCROLL_DOWN: 1}
_WHEEL_ROWS = 3


def to_panel(panel: Panel, event: MouseEvent, row: int) -> object:
    """NotImplemented tells prompt-toolkit that nothing needs redrawing."""
    if event.event_type in WHEEL:
        panel.wheel(WHEEL[event.event_type])
    elif event.event_type == MouseEventType.MOUSE_UP and row >= 0:
        panel.click(event.position.x, row)
    else:
        return NotImplemented
    return None


class TranscriptMouse:
    def __init__(self, screen: "Screen") -> None:
        self._screen, self._viewport = screen, screen.viewport
        self.pressed_at: Point | None = None

    def handle(self, event: MouseEvent, row: int) -> object:
        viewport, kind = self._viewport, event.event_type
        point = viewport.point_at(event.position.x, row)
        if not self._screen.model.entries:
            return NotImplemented
        if kind in WHEEL:
            viewport.scroll(WHEEL[kind] * _WHEEL_ROWS)
        elif kind == MouseEventType.MOUSE_DOWN and event.button == MouseButton.LEFT:
            self.pressed_at, viewport.selection = point, None
        elif self.pressed_at is None or point is None:
            return NotImplemented
        elif kind == MouseEventType.MOUSE_MOVE and event.button == MouseButton.LEFT:
            viewport.selection = (self.pressed_at, point) if point != self.pressed_at else None
            viewport.scroll(-1 if row <= 0 else int(row >= viewport.height))
        else:
            self._release(point, row)
        return None

    def _release(self, point: Point, row: int) -> None:
        screen, viewport, self.pressed_at = self._screen, self._viewport, None
        if text := viewport.selected_text():
            screen.spawn(terminal.copy(screen.app.output, text))
            screen.flash(f"Copied {len(text):,} characters")
        elif row < viewport.height:
            self._click(point)

    def _click(self, point: Point) -> None:
        line, entry = self._viewport.line_at(point), self._viewport.entry_at(point)
        at = len(plain(cut(line, 0, point[1])))
        if link := next((u for u in URL.finditer(plain(line)) if u.start() <= at < u.end()), None):
            # The row may hold only the start of a long address.
            url = next((u for u in URL.findall(entry.text) if u.startswith(link[0])), link[0])
            if not terminal.open_link(url):
                self._screen.spawn(terminal.copy(self._screen.app.output, url))
                self._screen.flash("Copied the link")
        elif line:
            entry.expanded = not entry.expanded
