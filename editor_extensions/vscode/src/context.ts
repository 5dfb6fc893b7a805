/** What is attached to the next message: selections, files, problems and images. */

import { basename, resolve } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Chip } from "./shared";

const MOST_TEXT = 200_000;
const MOST_PROBLEMS = 200;
const PROBLEMS = "problems:";

export function chipOf(block: acp.ContentBlock): Chip {
  if (block.type !== "resource" && block.type !== "resource_link")
    return { label: "Image", icon: "file-media" };
  const uri = block.type === "resource" ? block.resource.uri : block.uri;
  if (uri.startsWith(PROBLEMS)) return { label: "Problems", icon: "warning" };
  const { path, fragment } = vscode.Uri.parse(uri);
  if (!fragment) return { label: basename(path), icon: "file" };
  return { label: `${basename(path)}:${fragment.replaceAll("L", "")}`, icon: "selection" };
}

export function selectionBlock(
  document: vscode.TextDocument,
  range: vscode.Range,
): acp.ContentBlock {
  const text = document.getText(range);
  if (text.length > MOST_TEXT) {
    throw new Error(
      `A selection can have up to ${MOST_TEXT.toLocaleString("en")} characters. Add the file instead.`,
    );
  }
  return { type: "resource", resource: { uri: rangeUri(document, range), text } };
}

export function problemsBlock(
  found: [vscode.Uri, readonly vscode.Diagnostic[]][],
): acp.ContentBlock {
  const lines = found.flatMap(([uri, problems]) =>
    problems.map(({ range: { start }, severity, message, source }) => {
      const place = `${vscode.workspace.asRelativePath(uri)}:${start.line + 1}:${start.character + 1}`;
      const kind = vscode.DiagnosticSeverity[severity].toLowerCase();
      return `${place}: ${kind}: ${message}${source ? ` (${source})` : ""}`;
    }),
  );
  if (!lines.length) throw new Error("VS Code reports no problems.");
  const more = lines.length > MOST_PROBLEMS ? [`and ${lines.length - MOST_PROBLEMS} more`] : [];
  const text = [...lines.slice(0, MOST_PROBLEMS), ...more].join("\n");
  return { type: "resource", resource: { uri: `${PROBLEMS}vscode`, text } };
}

export class Context {
  private blocks: acp.ContentBlock[] = [];

  constructor(private readonly chat: Chat) {}

  /** Another copy of the same thing replaces the first. */
  add(...blocks: acp.ContentBlock[]): void {
    this.keep([
      ...new Map([...this.blocks, ...blocks].map((block) => [keyOf(block), block])).values(),
    ]);
  }

  remove(index: number): void {
    this.keep(this.blocks.toSpliced(index, 1));
  }

  take(): acp.ContentBlock[] {
    const { blocks } = this;
    this.keep([]);
    return blocks;
  }

  /** The active editor's selection or, without one, its file. */
  async addActive(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (!editor) throw new Error("No file is open.");
    const ranges = editor.selections.filter((range) => !range.isEmpty);
    if (ranges.length) this.add(...ranges.map((range) => selectionBlock(editor.document, range)));
    else await this.addFile(editor.document.uri);
  }

  /** With its unsaved text. A folder, or a binary or large file, is only named. */
  async addFile(uri: vscode.Uri): Promise<void> {
    const text = await vscode.workspace.openTextDocument(uri).then(
      (document) => document.getText(),
      () => undefined,
    );
    if (text !== undefined && text.length <= MOST_TEXT)
      this.add({ type: "resource", resource: { uri: uri.toString(), text } });
    else this.add({ type: "resource_link", uri: uri.toString(), name: basename(uri.path) });
  }

  addPath(cwd: string, path: string): Promise<void> {
    return this.addFile(vscode.Uri.file(resolve(cwd, path)));
  }

  addProblems(): void {
    const notHint = ({ severity }: vscode.Diagnostic) =>
      severity !== vscode.DiagnosticSeverity.Hint;
    const inFiles = vscode.languages.getDiagnostics().filter(([uri]) => uri.scheme === "file");
    this.add(problemsBlock(inFiles.map(([uri, problems]) => [uri, problems.filter(notHint)])));
  }

  suggest(): void {
    const editor = vscode.window.activeTextEditor;
    let suggestion: string | undefined;
    if (editor && ["file", "untitled"].includes(editor.document.uri.scheme)) {
      const { document, selection } = editor;
      const uri = selection.isEmpty ? document.uri.toString() : rangeUri(document, selection);
      if (!this.blocks.some((block) => keyOf(block) === uri))
        suggestion = chipOf({ type: "resource_link", uri, name: "" }).label;
    }
    if (suggestion !== this.chat.state.suggestion) this.chat.set({ suggestion });
  }

  private keep(blocks: acp.ContentBlock[]): void {
    this.blocks = blocks;
    this.chat.set({ chips: blocks.map(chipOf) });
    this.suggest();
  }
}

function keyOf(block: acp.ContentBlock): unknown {
  return block.type === "resource"
    ? block.resource.uri
    : block.type === "resource_link"
      ? block.uri
      : block;
}

function rangeUri(document: vscode.TextDocument, { start, end }: vscode.Range): string {
  const first = start.line + 1;
  const last = end.character ? end.line + 1 : end.line; // whole lines end at the start of the next
  return document.uri
    .with({ fragment: last > first ? `L${first}-L${last}` : `L${first}` })
    .toString();
}
