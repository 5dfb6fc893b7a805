"""Parse a text. A grammar loads at its first use. Parsing blocks, and holds the GIL."""

from functools import cache
from importlib import import_module
from pathlib import Path

import tree_sitter

from agent_server.code.languages import Language

MAX_BYTES = 2_000_000
_MINIFIED_LINE = 500  # bytes, on average


@cache
def grammar(language: Language) -> tree_sitter.Language:
    module, _, function = language.grammar.partition(":")
    load = getattr(import_module(f"tree_sitter_{module}"), function or "language")
    return tree_sitter.Language(load())


@cache
def query(language: Language) -> tree_sitter.Query:
    """Finds definitions, imports and comments in one pass."""
    files = (Path(__file__).with_name("queries") / f"{name}.scm" for name in language.queries)
    return tree_sitter.Query(grammar(language), "".join(file.read_text() for file in files))


def parse(language: Language, source: bytes) -> tree_sitter.Tree:
    return tree_sitter.Parser(grammar(language)).parse(source)


def unfit(source: bytes) -> str | None:
    """Why it is not worth parsing, if it is not."""
    if len(source) > MAX_BYTES:
        return f"over {MAX_BYTES // 1_000_000} MB"
    if b"\0" in source[:8192]:
        return "binary"
    if len(source) > 10_000 and len(source) > _MINIFIED_LINE * (source.count(b"\n") + 1):
        return "minified"
    return None


def text_of(node: tree_sitter.Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
