"""Find a secret in a file that is about to be shared."""

import re

from agent_server import masking

_WINDOW, _OVERLAP = 256 << 10, 8 << 10  # one search holds every other thread up
_MIXED = r"(?=[^\s\"'@]{0,200}?\d[a-z]+\d)"  # as no word and few names are
# Each starts with plain text, which is found many times faster than one of several patterns.
_KINDS = (
    r"PRIVATE KEY(?: BLOCK)?-----\s*(?:\\n|[\w+/]{20}|Proc-Type|Version:|Comment:)",
    r"sk-(?<!\wsk-)[\w-]{32}",
    r"k_live_[A-Za-z0-9]{24}",
    r"gh[pousr]_\w{36}",
    r"github_pat_\w{40}",
    r"glpat-[\w-]{20}",
    r"xox[abprs]-[\w-]{20}",
    r"hf_(?<!\whf_)[A-Za-z0-9]{34}",
    r"npm_(?<!\wnpm_)[A-Za-z0-9]{36}",
    r"pypi-AgE[\w-]{50}",
    r"AIza(?<!\wAIza)[\w-]{35}\b",
    r"AKIA(?!\w{9}EXAMPLE)[A-Z0-9]{16}\b",
    r"eyJ(?<![\w-]eyJ)[\w-]{10,2000}\.eyJ[\w-]{10,4000}\.[\w-]{20}",
)
_VALUE = rf"(?:[\"']{_MIXED}[\w+/=!#%&*-]{{12,200}}[\"']|{_MIXED}[a-z\d+/=-]{{12,200}}\s*$)"
_IN_LOWER_CASE = (
    r"://[^\s/:@\"']{0,100}:(?=[^\s/@]{0,200}?\d)[^\s/@\"'$<{]{8,200}@",
    rf"bearer {_MIXED}[\w.~+/-]{{20}}",
    *(
        rf"{name}[\"']?[ \t]*[:=][ \t]*{_VALUE}"
        for name in ("api[_-]?key", "access[_-]?key", "secret(?:[_-]?key)?", "token", "password")
    ),
)


def line_with_key(text: str) -> int | None:
    """The number of a line that has one of the user's keys, or what looks like anyone's."""
    for start in range(0, len(text), _WINDOW):
        part = text[start : start + _WINDOW + _OVERLAP]
        before = [masking.mask(part).partition(masking.MASK)[0]] * masking.holds_secret(part)
        for patterns, searched in ((_KINDS, part), (_IN_LOWER_CASE, part.lower())):
            matches = (re.search(each, searched, re.MULTILINE) for each in patterns)
            before += (searched[: found.start()] for found in matches if found)
        if before:
            return 1 + text.count("\n", 0, start) + min(each.count("\n") for each in before)
    return None
