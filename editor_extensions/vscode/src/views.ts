/** Each kind of the server's views, drawn once. A new command needs no code here. */

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { split } from "shlex";
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Diffs } from "./diffs";
import type { Link } from "./link";
import type { Field, Form, Picker, Table, View } from "./shared";

const MOST_REFRESHES = 600;
const INPUT_BOX_WIDTH = 80;

/** Text for a quick pick, which would draw `$(name)` as an icon. */
export function plain(text: string): string {
  return text.replaceAll("$(", "\\$(");
}

export class Views {
  constructor(
    private readonly chat: Chat,
    private readonly link: Link,
    private readonly diffs: Diffs,
  ) {}

  /** Returns the command that the user's choice or answers lead to, if any. */
  async show(view: View, words: string[]): Promise<string[] | undefined> {
    switch (view.type) {
      case "picker": {
        const line = await (view.consent ? this.consent(view) : choose(view));
        return line ? split(line) : undefined;
      }
      case "form":
        return this.fillIn(view);
      case "diff": {
        const id = randomUUID();
        this.diffs.keep(id, [view]);
        await this.diffs.open(id, "change");
        return;
      }
      case "link":
        if (view.edit) return void (await this.openFile(view.target));
        this.chat.say("info", view.target);
        return void (await this.follow(view.target));
      case "document":
      case "table":
      case "tree": {
        const title = `/${words.join(" ").split(/\s+/, 2).join(" ")}`;
        if (view.type === "document" && view.format === "text" && !view.text.includes("\n")) {
          return void this.chat.say("info", view.text);
        }
        const id = this.chat.put({ type: "view", title, view });
        if (view.type === "table")
          void this.chat.attempt(() => this.keepFresh(id, title, view, words));
      }
    }
  }

  /** A web address, or a path that may end in a line number. No other scheme is ever opened. */
  async follow(target: string): Promise<void> {
    if (/^https?:\/\//i.test(target))
      return void (await vscode.env.openExternal(vscode.Uri.parse(target)));
    const [, path = target, line] = target.match(/^(.*?)(?::|#L)(\d+)(?:[-:]L?\d+)?$/) ?? [];
    await this.openFile(path, line ? Number(line) : undefined);
  }

  private async openFile(path: string, line?: number): Promise<void> {
    const uri = vscode.Uri.file(resolve(this.link.where.cwd, path));
    const { type } = await vscode.workspace.fs.stat(uri);
    const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
    const command = type & vscode.FileType.Directory ? "revealInExplorer" : "vscode.open";
    await vscode.commands.executeCommand(command, uri, { selection });
  }

  /** In the chat, where a stray Enter cannot answer it. */
  private async consent({ title, choices }: Picker): Promise<string | undefined> {
    const offered = choices.map(({ command, label, detail }) => ({
      id: command,
      label: detail && detail !== command ? `${label}, ${detail}` : label,
    }));
    return (await this.chat.ask({ title, choices: offered })).choice;
  }

  private async fillIn({ title, fields, command }: Form): Promise<string[] | undefined> {
    const words = split(command);
    for (const field of fields) {
      const value = await this.valueFor(title, field);
      if (value === undefined) return;
      words.push(value);
    }
    return words;
  }

  /** An input box holds one line and drops line breaks, so more is edited in the chat. */
  private async valueFor(title: string, field: Field): Promise<string | undefined> {
    const { label, default: value = "", secret } = field;
    if (!secret && (value.includes("\n") || value.length > INPUT_BOX_WIDTH)) {
      const choices = ["Save", "Cancel"].map((id) => ({ id, label: id }));
      const { choice, text } = await this.chat.ask({ title, choices, field: label, value });
      return choice === "Cancel" ? undefined : text;
    }
    return vscode.window.showInputBox({
      title: `${title} · ${label}`,
      placeHolder: label,
      value,
      password: secret,
      ignoreFocusOut: true,
    });
  }

  /** For as long as the table is the newest entry. */
  private async keepFresh(
    id: string,
    title: string,
    { refresh }: Table,
    words: string[],
  ): Promise<void> {
    const isNewest = () => this.chat.newestSaid() === id;
    for (let count = 0; refresh && count < MOST_REFRESHES; count++) {
      await sleep(refresh * 1000);
      if (!isNewest()) return;
      const view = await this.link.command(words);
      if (view.type !== "table" || !isNewest()) return;
      this.chat.put({ type: "view", title, view }, id);
    }
  }
}

async function choose({ title, choices }: Picker): Promise<string | undefined> {
  const items = choices.flatMap(({ label, detail = "", current, group, command }, index) => {
    const description = plain([current && "current", detail].filter(Boolean).join(" · "));
    const item: vscode.QuickPickItem & { command?: string } = {
      label: plain(label),
      description,
      command,
    };
    const startsGroup = group && group !== choices[index - 1]?.group;
    return startsGroup
      ? [{ label: group, kind: vscode.QuickPickItemKind.Separator }, item]
      : [item];
  });
  return (
    await vscode.window.showQuickPick(items, {
      title,
      matchOnDescription: true,
      ignoreFocusOut: true,
    })
  )?.command;
}
