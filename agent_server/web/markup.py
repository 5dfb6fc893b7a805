"""A program that turns a line with a URL, and that page's HTML, into Markdown or text.

It is a process of its own, since a small page can be built to need gigabytes.
"""

import resource
import sys

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

_MAX_MEMORY = 1 << 30
_MAX_CPU_SECONDS = 30
_MAX_CHARACTERS = 5 << 20


def converted(html: str, url: str, plain: bool) -> str:
    """Menus go, unless they are all there is."""
    for trimmed in (True, False):
        options = ConversionOptions(
            output_format="plain" if plain else "markdown",
            base_url=url,
            compact_tables=True,
            extract_metadata=False,
            inline_data_media="alt_text_only",
            hidden_content="reachable",  # as the other tabs of a code sample
            preprocessing=PreprocessingOptions(remove_navigation=trimmed, remove_forms=False),
        )
        if content := (convert(html, options).content or "").strip():
            break
    if len(content) > _MAX_CHARACTERS:
        return f"{content[:_MAX_CHARACTERS]}\n[The rest is too long, and is left out.]"
    return content


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_SECONDS, _MAX_CPU_SECONDS))
    if sys.platform == "linux":  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    url, _, page = sys.stdin.buffer.read().decode().partition("\n")
    sys.stdout.buffer.write(converted(page, url, sys.argv[1] == "text").encode())
