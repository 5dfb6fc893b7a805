"""What a browser's page shows."""

import contextlib
import re

from playwright.async_api import Error, Page, ViewportSize

from agent_server.masking import MASK, mask

_MAX_TEXT = 1 << 20
_MAX_HEIGHT = 7000  # providers refuse taller images
_VISIBLE_TEXT = f"(document.body ?? document.documentElement)?.innerText?.slice(0, {_MAX_TEXT + 2})"
_VALUES = "fields => fields.map(field => field.value)"


async def outline(page: Page) -> str:
    """Roles, names and text, with a ref for each element."""
    text = _cut(await page.aria_snapshot(mode="ai")).replace(" [cursor=pointer]", "")
    for frame in page.frames:  # the user may have typed one into the window
        with contextlib.suppress(Error):
            for password in await frame.locator("input[type=password]").evaluate_all(_VALUES):
                text = _without(password, text) if isinstance(password, str) and password else text
    return mask(text)


def _cut(text: str) -> str:
    return text[:_MAX_TEXT] + "\n[The rest is too long, and is left out.]" * (len(text) > _MAX_TEXT)


def _without(password: str, text: str) -> str:
    """As a field's value, which is quoted and escaped if it has odd characters."""
    spelled = r"\s+".join("".join(rf"\\?{re.escape(c)}" for c in w) for w in password[:200].split())
    return re.sub(rf'(?m)(?<=: )"?{spelled}.*$', MASK, text) if spelled else text


async def visible_text(page: Page) -> str:
    text = _cut(str(await page.evaluate(_VISIBLE_TEXT) or ""))
    return mask(re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip())


async def screenshot(page: Page, full_page: bool) -> bytes:
    size = page.viewport_size or ViewportSize(width=1280, height=720)
    return await page.screenshot(
        full_page=full_page, clip={"x": 0, "y": 0, "width": size["width"], "height": _MAX_HEIGHT}
    )
