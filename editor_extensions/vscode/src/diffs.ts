/** Changes to files: a summary for a tool card, and both texts for VS Code's diff editor. */

import { basename } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import { structuredPatch } from "diff";
import * as vscode from "vscode";
import type { DiffSummary } from "./shared";

const PREVIEW_LINES = 14;
const COMPARE_MS = 50;

/** A proposal's editor has buttons to accept and to reject it. */
export const SCHEMES = { proposal: "a3s-proposal", change: "a3s-change" };

export function summarize({ oldText, newText }: acp.Diff): DiffSummary {
  const patch = structuredPatch("", "", oldText ?? "", newText, "", "", {
    context: 1,
    timeout: COMPARE_MS,
  });
  if (!patch) return { added: 0, removed: 0, lines: [" Too large to preview."] };
  const lines = patch.hunks.flatMap((hunk, index) => (index ? [" ⋯", ...hunk.lines] : hunk.lines));
  const count = (sign: string) => lines.filter((line) => line.startsWith(sign)).length;
  const more = lines.length - PREVIEW_LINES;
  const preview = lines
    .slice(0, PREVIEW_LINES)
    .map((line) => line.replace(/\r$/, "").slice(0, 300));
  return {
    added: count("+"),
    removed: count("-"),
    lines: more > 0 ? [...preview, ` ⋯ ${more} more`] : preview,
  };
}

export class Diffs implements vscode.TextDocumentContentProvider {
  private readonly kept = new Map<string, acp.Diff>();

  keep(id: string, diff: acp.Diff): void {
    this.kept.set(id, diff);
  }

  clear(): void {
    this.kept.clear();
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    const diff = this.kept.get(uri.query);
    return (uri.fragment === "old" ? diff?.oldText : diff?.newText) ?? "";
  }

  /** The focus stays where it is, so that typing goes on undisturbed. */
  async open(id: string, kind: keyof typeof SCHEMES): Promise<void> {
    const diff = this.kept.get(id);
    if (!diff) return;
    const [old, next] = ["old", "new"].map((fragment) =>
      vscode.Uri.file(diff.path).with({ scheme: SCHEMES[kind], query: id, fragment }),
    );
    const title = `${basename(diff.path)} (${kind === "proposal" ? "proposed" : "changed"} by a3s)`;
    await vscode.commands.executeCommand("vscode.diff", old, next, title, {
      preserveFocus: true,
      preview: kind === "change",
    });
  }

  async close(id: string): Promise<void> {
    const tabs = vscode.window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter(
        ({ input }) => input instanceof vscode.TabInputTextDiff && input.modified.query === id,
      );
    await vscode.window.tabGroups.close(tabs, true);
  }
}
