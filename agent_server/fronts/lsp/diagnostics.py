"""Publish what is known about each document: review findings, and a config file's problems."""

from pathlib import Path

import anyio.to_thread
from lsprotocol import types as lsp

from agent_server.config.places import CONFIG
from agent_server.fronts.lsp import config_check
from agent_server.fronts.lsp.actions import Target
from agent_server.fronts.lsp.client import Client
from agent_server.fronts.lsp.documents import Document, Documents
from agent_server.fronts.lsp.findings import Findings, Review


class Diagnostics:
    def __init__(self, client: Client, documents: Documents, named_config: Path | None) -> None:
        self._client, self._documents = client, documents
        self._named_config = named_config and named_config.resolve()
        self._findings: dict[str, Findings] = {}
        self._problems: dict[str, list[lsp.Diagnostic]] = {}
        self._checking = anyio.Lock()

    def is_config(self, document: Document) -> bool:
        named = document.path is not None and document.path == self._named_config
        return named or document.uri.endswith(f"/{CONFIG.name}")

    def findings(self, document: Document) -> list[lsp.Diagnostic]:
        found = self._findings.get(document.uri)
        return found.diagnostics() if found else []

    def follow(self, document: Document) -> None:
        if found := self._findings.get(document.uri):
            found.follow(document)
            self._publish(document)

    async def check_config(self, document: Document) -> None:
        """A version that has been typed over by the time of its turn is skipped."""
        async with self._checking:
            if self._documents.find(document.uri) is not document:
                return
            problems = await anyio.to_thread.run_sync(config_check.problems, document)
        if self._documents.find(document.uri) is document:
            self._problems[document.uri] = problems
            self._publish(document)

    def add_review(self, target: Target, review: Review) -> str:
        """It takes the place of earlier findings in the target. Returns a summary."""
        total = len(review.findings)
        summary = f"{total or 'no'} finding{'s' * (total != 1)}."
        if (now := self._documents.find(target.document.uri)) is None:
            listed = (f"Line {each.line}: {each.message}" for each in review.findings)
            return "\n".join([summary, *listed])
        found = Findings(target.document, review)
        found.follow(now)
        if lost := total - len(found):
            summary += f" {lost} not shown, as that code has changed since."
        if earlier := self._findings.get(now.uri):
            found.keep_outside(earlier, *_moved(target, now).lines)
        self._findings[now.uri] = found
        self._publish(now)
        return summary

    def mark_fixed(self, before: Document, problems: list[lsp.Diagnostic]) -> None:
        """A fix may leave the quoted code as it is, as when it adds a check above."""
        now = self._documents.find(before.uri)
        if now and now.text != before.text and (found := self._findings.get(now.uri)):
            found.remove(problems)
            self._publish(now)

    def dismiss(self, document: Document) -> None:
        self._findings.pop(document.uri, None)
        self._publish(document)

    def forget(self, uri: str) -> None:
        if any([self._findings.pop(uri, None), self._problems.pop(uri, None)]):
            self._client.publish(uri, None, [])

    def _publish(self, document: Document) -> None:
        found = self._problems.get(document.uri, []) + self.findings(document)
        self._client.publish(document.uri, document.version, found)


def _moved(target: Target, now: Document) -> Target:
    start, end = target.start, target.end
    for changed_start, changed_end, added in target.document.changes_to(now):
        growth = len(added) - (changed_end - changed_start)
        start += growth * (changed_end < target.start)
        end += growth * (changed_start <= target.end)
    return Target(now, start, end)
