/** "Fix with a3s" in the light bulb of a problem. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { problemsBlock, selectionBlock } from "./context";

const LINES_AROUND = 5;

export const fixProvider: vscode.CodeActionProvider = {
  provideCodeActions(document, _range, { diagnostics }) {
    if (!diagnostics.length) return [];
    const action = new vscode.CodeAction("Fix with a3s", vscode.CodeActionKind.QuickFix);
    action.command = {
      command: "a3s.fix",
      title: action.title,
      arguments: [document, diagnostics],
    };
    return [action];
  },
};

export function problemsWithCode(
  document: vscode.TextDocument,
  problems: vscode.Diagnostic[],
): acp.ContentBlock[] {
  const { start, end } = problems
    .map(({ range }) => range)
    .reduce((all, range) => all.union(range));
  const around = new vscode.Range(
    Math.max(0, start.line - LINES_AROUND),
    0,
    end.line + LINES_AROUND + 1,
    0,
  );
  return [
    problemsBlock([[document.uri, problems]]),
    selectionBlock(document, document.validateRange(around)),
  ];
}
