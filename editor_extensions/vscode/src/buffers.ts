/** The server's `fs/*` requests, through which it sees and edits unsaved text. */

import { readFile, realpath } from "node:fs/promises";
import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { Code } from "./server";

/** Only unsaved text. The server reads the rest from the disk, which is never out of date. */
export async function readBuffer({
  path,
}: acp.ReadTextFileRequest): Promise<acp.ReadTextFileResponse> {
  const document = await documentAt(path);
  if (!document?.isDirty) throw acp.RequestError.resourceNotFound(path);
  return { content: document.getText() };
}

/**
 * An open file is edited in its buffer, so that Ctrl+Z works, and saved, so that commands see it.
 * Told that there is no buffer, the server writes the file itself.
 */
export async function writeBuffer({ path, content }: acp.WriteTextFileRequest): Promise<void> {
  const document = await documentAt(path);
  if (!document || !(document.isDirty || (await matchesDisk(document)))) {
    throw acp.RequestError.resourceNotFound(path);
  }
  const edit = new vscode.WorkspaceEdit();
  // VS Code narrows this to the parts that differ, so cursors and folds stay.
  edit.replace(document.uri, new vscode.Range(0, 0, document.lineCount, 0), content);
  if (!(await vscode.workspace.applyEdit(edit))) {
    throw new acp.RequestError(Code.internal, "its buffer refused the edit.");
  }
  if (!(await document.save()) && document.isDirty) {
    throw new acp.RequestError(Code.internal, "its buffer has the edit but could not be saved.");
  }
}

async function matchesDisk(document: vscode.TextDocument): Promise<boolean> {
  return document.getText() === (await readFile(document.fileName, "utf8").catch(() => undefined));
}

/** The server resolves links in its paths, and VS Code does not. */
async function documentAt(path: string): Promise<vscode.TextDocument | undefined> {
  const open = vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === "file");
  const paths = await Promise.all(
    open.map(({ fileName }) => realpath(fileName).catch(() => fileName)),
  );
  const found = open.filter((_, index) => paths[index] === path);
  return found.find((document) => document.isDirty) ?? found[0];
}
