"""Colours by role. The terminal's own background and text colour are left as they are."""

from functools import cache
from typing import NamedTuple

from prompt_toolkit.styles import Style

AUTO = "auto"


class Theme(NamedTuple):
    accent: str
    dim: str
    border: str
    surface: str
    red: str
    green: str
    yellow: str
    blue: str
    magenta: str
    cyan: str
    added: str
    added_word: str
    removed: str
    removed_word: str


def _theme(colours: str) -> Theme:
    return Theme(*(f"#{colour}" for colour in colours.split()))


_DARK_DIFF = " 16301f 235c36 3a1d22 742c38"
_LIGHT_DIFF = " dff5e3 a9e4b6 fde4e4 f7b4b4"
THEMES = {
    "dark": _theme(
        "7cb2ff 8890a0 434a5a 2a2f3a f2788a 8fd18a e8c070 7cb2ff c3a0f5 6fd0dc" + _DARK_DIFF
    ),
    "light": _theme(
        "1f5fcc 68707e c4c9d2 eceff4 c22b3d 1d7a36 94620a 1f5fcc 7a3fc4 0b7285" + _LIGHT_DIFF
    ),
    "ember": _theme(
        "ffa657 9c9285 524a40 342e28 ff7b72 b5cc6e f0c862 8fb8c9 e09ac0 86ccb0" + _DARK_DIFF
    ),
    "forest": _theme(
        "7fd6a4 84968c 3d4f46 25322c ec8b86 9bd67f dcc77c 86b9d9 cda6d6 7fd6cb" + _DARK_DIFF
    ),
    "paper": _theme(
        "a2481b 776f62 d3cab9 f1eadb b3312c 4a7012 8a6400 2a629c 8c3f86 1b7469" + _LIGHT_DIFF
    ),
}


@cache
def style_of(name: str) -> Style:
    theme = THEMES[name]
    plain = ("accent", "dim", "border", "red", "green", "yellow", "blue", "magenta", "cyan")
    return Style.from_dict(
        {
            **{role: getattr(theme, role) for role in plain},
            **{role: f"bg:{getattr(theme, role)}" for role in ("surface", "added", "removed")},
            "added-word": f"bg:{theme.added_word} bold",
            "removed-word": f"bg:{theme.removed_word} bold",
            "line-number": theme.dim,
            "line-number.current": theme.accent,
            "pygments.keyword": theme.blue,
            "pygments.literal.string": theme.yellow,
            "pygments.literal.number": theme.blue,
            "pygments.comment": theme.dim,
            "pygments.name.function": theme.green,
            "pygments.name.class": theme.green,
            "pygments.name.builtin": theme.cyan,
        }
    )
