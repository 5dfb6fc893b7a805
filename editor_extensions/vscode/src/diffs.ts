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

export function summarize(diffs: acp.Diff[]): DiffSummary {
  const total: DiffSummary = { added: 0, removed: 0, lines: [] };
  for (const diff of diffs) {
    const { added, removed, lines } = summarizeOne(diff);
    total.added += added;
    total.removed += removed;
    if (diffs.length > 1) total.lines.push(` ${vscode.workspace.asRelativePath(diff.path)}:`);
    total.lines.push(...lines);
  }
  return total;
}

function summarizeOne({ oldText, newText }: acp.Diff): DiffSummary {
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
  private readonly kept = new Map<string, acp.Diff[]>();

  keep(id: string, diffs: acp.Diff[]): void {
    this.kept.set(id, diffs);
  }

  clear(): void {
    this.kept.clear();
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    // The path of /diff is relative, and a URI's never is.
    const isMeant = ({ path }: acp.Diff) => vscode.Uri.file(path).path === uri.path;
    const diff = this.kept.get(uri.query)?.find(isMeant);
    return (uri.fragment === "old" ? diff?.oldText : diff?.newText) ?? "";
  }

  /** For one file the focus stays where it is, so that typing goes on undisturbed. */
  async open(id: string, kind: keyof typeof SCHEMES): Promise<void> {
    const diffs = this.kept.get(id) ?? [];
    const [diff] = diffs;
    if (!diff) return;
    const sides = ({ path }: acp.Diff) =>
      ["old", "new"].map((fragment) =>
        vscode.Uri.file(path).with({ scheme: SCHEMES[kind], query: id, fragment }),
      );
    const by = `${kind === "proposal" ? "proposed" : "changed"} by a3s`;
    if (diffs.length > 1) {
      const files = diffs.map((each) => [vscode.Uri.file(each.path), ...sides(each)]);
      await vscode.commands.executeCommand("vscode.changes", `Files ${by}`, files);
      return;
    }
    const title = `${basename(diff.path)} (${by})`;
    await vscode.commands.executeCommand("vscode.diff", ...sides(diff), title, {
      preserveFocus: true,
      preview: kind === "change",
    });
  }

  async close(id: string): Promise<void> {
    const tabs = vscode.window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter(({ input }) => {
        // The tab of several diffs has no public type.
        const first = (input as { textDiffs?: unknown[] } | undefined)?.textDiffs?.[0] ?? input;
        return first instanceof vscode.TabInputTextDiff && first.modified.query === id;
      });
    await vscode.window.tabGroups.close(tabs, true);
  }
}
