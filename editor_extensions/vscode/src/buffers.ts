/** The server's `fs/*` requests, through which it sees and edits unsaved text. */

import { readFile, realpath, writeFile } from "node:fs/promises";
import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { messageOf } from "./server";

/** Only unsaved text. The server reads the rest from the disk, which is never out of date. */
export async function readBuffer({
  path,
}: acp.ReadTextFileRequest): Promise<acp.ReadTextFileResponse> {
  const document = await documentAt(path);
  if (!document?.isDirty) throw acp.RequestError.resourceNotFound(path);
  return { content: document.getText() };
}

/** An open file is edited in its buffer, so that Ctrl+Z works, and saved, so that commands see it. */
export async function writeBuffer({ path, content }: acp.WriteTextFileRequest): Promise<void> {
  try {
    const document = await documentAt(path);
    if (document && (document.isDirty || (await matchesDisk(document))))
      await replaceAndSave(document, content);
    else await writeFile(path, content);
  } catch (error) {
    throw new acp.RequestError(-32603, messageOf(error));
  }
}

async function replaceAndSave(document: vscode.TextDocument, content: string): Promise<void> {
  const edit = new vscode.WorkspaceEdit();
  // VS Code narrows this to the parts that differ, so cursors and folds stay.
  edit.replace(document.uri, new vscode.Range(0, 0, document.lineCount, 0), content);
  if (!(await vscode.workspace.applyEdit(edit))) throw new Error("the buffer refused the edit.");
  if (!(await document.save()) && document.isDirty) {
    throw new Error("the buffer has the edit, but could not be saved. Ask the user to save it.");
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
