"""Definitions whose name occurs nowhere else."""

import re
from collections import Counter
from collections.abc import Iterator

from agent_server.code.definitions import Definition
from agent_server.code.dependencies import sources_at
from agent_server.code.entries import word_of, words_in
from agent_server.code.project import Project, capped

DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".adoc")

_MOST_LISTED = 60
_MAX_OTHER_BYTES = 50_000_000
_CALLED_UNSEEN = re.compile(r"main|Main|init|initialize|constructor|__\w+|operator\b.*|~.*")
# Any other decorator or attribute may register it somewhere.
_PLAIN_MARKS = re.compile(
    r"@(\w+\.)?(staticmethod|classmethod|property|cached_property|cache|lru_cache|dataclass|final)\b"
    r"|#\[(inline|derive|must_use|doc|cfg|cfg_attr|repr|cold|track_caller|non_exhaustive)\b"
)
_GENERATED = re.compile(rb"DO NOT EDIT|@generated|auto-generated")
_INHERITS = re.compile(r"\b(extends|implements|for)\b|\w\s*(\(\w|:\s*\w|< [A-Z:])")
_METHOD = (
    "By name: each is written nowhere else in code, strings or configuration. Check for names that "
    "are made at run time. Tests, generated or decorated code and overrides are left out."
)


def dead_code(project: Project, path: str | None) -> str:
    inside = sources_at(project, path)
    counts: Counter[bytes] = Counter()
    for entry in project.files.values():
        counts.update(dict(entry.word_counts()))
        counts.update(entry.quoted.split())
        counts.subtract(word_of(e.name) for e in entry.definitions() if e.kind != "impl")
    # A word such as "visit_" may be the start of names that are put together.
    starts = tuple(
        w for w, n in counts.items() if n > 0 and w[-1:] == b"_" and len(w.strip(b"_")) > 2
    )
    found = [
        (file, each)
        for file in inside
        if not project.is_for_tests(file) and not file.endswith((".d.ts", ".pyi"))
        for each in _judged(project, file)
        if counts[word_of(each.name)] <= 0 and not each.name.encode().startswith(starts)
    ]
    generated = {f for f in {f for f, _ in found} if _GENERATED.search(project.source(f)[:1000])}
    found = [*{(f, e.full_name): (f, e) for f, e in found if f not in generated}.values()]
    elsewhere, caveat = words_outside_code(project) if found else (set(), "")
    found = [(file, each) for file, each in found if word_of(each.name) not in elsewhere]
    public = {(file, e.start_byte) for file in {f for f, _ in found} for e in project.public(file)}
    lines = []
    for title, wanted in (("Unused", False), ("Unused here, but public", True)):
        chosen = [pair for pair in found if ((pair[0], pair[1].start_byte) in public) == wanted]
        chosen.sort(key=lambda pair: pair[1].first_line - pair[1].last_line)
        listed = [f"  {project.show(file)}:{e.line} {e.kind} {e.full_name}" for file, e in chosen]
        lines += [f"{title} ({len(listed)}):", *capped(listed, _MOST_LISTED)] * bool(listed)
    nothing = f"Nothing unused in {len(inside)} source file(s)."
    return project.report(lines or [nothing], _METHOD, caveat)


def _judged(project: Project, path: str) -> Iterator[Definition]:
    around: list[Definition] = []
    may_dispatch = b" getattr " in project.files[path].words
    dispatches = may_dispatch and b"getattr(self" in project.source(path)
    for each in project.files[path].definitions():
        around[each.depth :] = [each]
        marks = _PLAIN_MARKS.sub("", each.marks)
        is_marked = "@" in marks or "#[" in marks or each.signature.startswith(("@", "[", "#["))
        if is_marked or each.local or each.kind in ("impl", "module", "prototype"):
            continue
        if dispatches and each.kind == "method":
            continue
        if _CALLED_UNSEEN.fullmatch(each.name) or "export default" in each.signature:
            continue
        if not _may_override(path, each, around[-2] if each.depth else None):
            yield each


def _may_override(path: str, found: Definition, outer: Definition | None) -> bool:
    """Code outside the workspace may call it through a base class or an interface."""
    if not found.parent and found.kind != "method":
        return False
    if found.kind == "method" and (outer is None or outer.kind == "variable"):
        return not (path.endswith(".go") and found.name[0].islower())
    is_private = found.name[0] == "#" or "private" in found.signature.split()
    return bool(outer and _INHERITS.search(outer.signature)) and not is_private


def words_outside_code(project: Project) -> tuple[set[bytes], str]:
    """Those of templates, configuration and files that were not parsed; and a caveat."""
    words: set[bytes] = set()
    room = _MAX_OTHER_BYTES
    unparsed = [path for path, entry in project.files.items() if entry.problem]
    for path in (*unparsed, *project.others):
        if not path.endswith(DOCUMENTS) and b"\0" not in (text := project.source(path))[:8192]:
            words.update(words_in(text))
            if (room := room - len(text)) < 0:
                return words, f"Only {_MAX_OTHER_BYTES // 10**6} MB of other files were read."
    return words, ""
