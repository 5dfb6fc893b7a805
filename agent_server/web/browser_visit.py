"""One action in the browser, from its step to the description of the page."""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

import anyio
from playwright.async_api import Error, Locator, Page

from agent_server.errors import ToolError
from agent_server.session.tool import Result, ToolContext
from agent_server.web import browser_pages as shown
from agent_server.web.addresses import host_at, parse_url
from agent_server.web.browser import Profile
from agent_server.web.browser_proxy import BrowserProxy
from agent_server.web.documents import part
from agent_server.web.permission import admit

T = TypeVar("T")

_LOOKS = ("content", "outline", "screenshot")
_MAX_QUESTIONS = 10
_AFTER_ACTION, _PART = 6000, 20_000  # characters
_QUIET_SECONDS, _LOAD_SECONDS = 0.1, 5
_GRACE_SECONDS = 2  # so that Playwright's own time-out, which says more, comes first
_OWN_STORE = (
    "\nChromium trusts only the authorities in its own store, not web.ca_file or SSL_CERT_FILE. "
    "The user can add theirs in Chromium's settings. web_fetch does use those two."
)


class Step(NamedTuple):
    action: str
    url: str
    target: str
    text: str
    submit: bool
    confirm: bool
    offset: int
    full_page: bool


class Visit:
    def __init__(
        self, ctx: ToolContext, profile: Profile, proxy: BrowserProxy, seconds: float
    ) -> None:
        self._ctx, self._profile, self._proxy, self._seconds = ctx, profile, proxy, seconds

    async def run(self, step: Step) -> Result:
        """A failure is a result too, since it can quote the page."""
        self._profile.context.set_default_timeout(self._seconds * 1000)
        self._profile.status, self._profile.confirms = 0, step.confirm
        self._ctx.sources += self._ctx.hosts
        try:
            failure = None if step.action in _LOOKS else await self._attempt(lambda p: _do(p, step))
            if failure := await self._follow_blocked(failure):
                raise failure
            result = await self._bounded(lambda page: self._describe(page, step))
        except Error as error:
            said = re.sub(r"\x1b\[\d+m", "", error.message)[:1000].strip()
            result = Result(said + _OWN_STORE * ("ERR_CERT_AUTHORITY_INVALID" in said), ok=False)
        except ToolError as error:
            result = Result(str(error), ok=False)
        finally:
            self._profile.confirms = False
        if (status := self._profile.status) >= 400 and result.ok:
            result = result._replace(output=f"HTTP {status} from {result.output}", ok=False)
        page = self._profile.page
        self._ctx.sources.insert(0, (page and host_at(page.url)) or "a page in the browser")
        return result._replace(output="\n".join([result.output, *self._notes()]))

    async def _bounded(self, work: Callable[[Page], Awaitable[T]]) -> T:
        """A script that never ends would hold up some of Playwright's calls for ever."""
        with anyio.move_on_after(self._seconds + _GRACE_SECONDS):
            return await work(self._profile.page or await self._profile.context.new_page())
        raise ToolError(f"The page did not answer within {self._seconds:g} s. Try close.")

    async def _attempt(self, work: Callable[[Page], Awaitable[object]]) -> Error | None:
        failure = None
        try:
            await self._bounded(work)
        except Error as error:
            failure = error
        await anyio.sleep(_QUIET_SECONDS)  # for what it has set off
        with anyio.move_on_after(_LOAD_SECONDS):
            await self._profile.settle()
            return failure
        self._profile.remark("The page is still loading.")
        return failure

    async def _follow_blocked(self, failure: Error | None) -> Error | None:
        """If the tab itself was blocked, ask about that host and load it again.

        Only if its request cannot have got through, or a form would be sent twice.
        """
        for _ in range(_MAX_QUESTIONS):
            request, self._profile.navigation = self._profile.navigation, None
            host = host_at(request.url) if request else None
            stopped = request and (request.failure or self._profile.status == 403)
            needed = self._proxy.blocked.get(host or "")
            if not (stopped and host and needed) or self._proxy.admits(needed):
                break
            why = "the page leads there" if needed == host else f"the address of {host}"
            await admit(self._ctx, needed, why)
            self._proxy.blocked.pop(host, None)
            failure = await self._attempt(lambda page: page.reload(wait_until="commit"))
        return failure

    async def _describe(self, page: Page, step: Step) -> Result:
        heading = f"{page.url[:500]}\nTitle: {(await page.title())[:300]}"
        if step.action == "screenshot":
            blob = self._ctx.session.log.blobs.put(await shown.screenshot(page, step.full_page))
            return Result(heading, images=[{"type": "image", "blob": blob, "mime": "image/png"}])
        text = await (shown.visible_text if step.action == "content" else shown.outline)(page)
        if step.action in _LOOKS:
            return Result(f"{heading}\n\n{part(text, step.offset, _PART)}")
        return Result(f"{heading}\n\n{part(text, 0, _AFTER_ACTION, 'use outline')}")

    def _notes(self) -> list[str]:
        """What has happened since the last call."""
        said, self._profile.remarks = self._profile.remarks, []
        said, self._proxy.failures = [*said, *self._proxy.failures], []
        blocked, self._proxy.blocked = self._proxy.blocked, {}
        still = {host: needed for host, needed in blocked.items() if not self._proxy.admits(needed)}
        if names := [h if h == needed else f"{needed} (for {h})" for h, needed in still.items()]:
            how = "If the page needs one, ask for it with connect, and open the page again."
            said.append(f"Blocked: {', '.join(sorted(names)[:20])}. {how}")
        return [f"[{each}]" for each in said]


async def _do(page: Page, step: Step) -> None:
    match step.action:
        case "open" | "navigate":
            await _open(page, str(parse_url(step.url)))
        case "click":
            await _element(page, step.target).click()
        case "type":
            await (field := _element(page, step.target)).fill(step.text)
            if step.submit:
                await field.press("Enter")
        case "select":
            await _element(page, step.target).select_option(step.text)
        case "press":
            await (_element(page, step.target) if step.target else page.keyboard).press(step.text)
        case "back":
            before = page.url
            moved = await page.go_back(wait_until="commit") or page.url != before
            if not moved and len(page.context.pages) > 1:
                await page.close()  # back to the tab that opened it


async def _open(page: Page, url: str) -> None:
    try:
        await page.goto(url, wait_until="domcontentloaded")
    except Error as error:
        if "interrupted by another navigation" not in error.message:
            raise
        # An earlier call's navigation has ended first, and ours is still on its way.
        await page.wait_for_event("framenavigated", lambda frame: frame is page.main_frame)


def _element(page: Page, target: str) -> Locator:
    by_ref = re.fullmatch(r"\[?(?:ref=)?((?:f\d+)?e\d+)\]?", target.strip())
    return page.locator(f"aria-ref={by_ref[1]}" if by_ref else target)
