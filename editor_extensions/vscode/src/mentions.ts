/** Finds the project's files for an `@name`, or for the attach button. */

import { basename } from "node:path";
import * as vscode from "vscode";
import type { Context } from "./context";
import type { Link } from "./link";
import { plain } from "./views";

const MOST_OFFERED = 30;

export class Mentions {
  private listing?: Promise<string[]>;

  constructor(
    private readonly link: Link,
    private readonly context: Context,
  ) {}

  /** The listing is renewed at each bare `@`. Matches in a file's own name come first. */
  async find(query: string): Promise<string[]> {
    if (!query || !this.listing) this.listing = this.list();
    const wanted = query.toLowerCase();
    const found = (await this.listing).filter((path) => path.toLowerCase().includes(wanted));
    const byName = found.filter((path) => basename(path).toLowerCase().includes(wanted));
    return [...new Set([...byName.slice(0, MOST_OFFERED), ...found.slice(0, MOST_OFFERED)])];
  }

  async pick(): Promise<void> {
    const { context, link } = this;
    const items = this.list().then((paths) => [
      { label: "$(selection) Selection or open file", add: () => context.addActive() },
      { label: "$(warning) Problems", add: () => context.addProblems() },
      ...paths.map((path) => ({
        label: `$(file) ${plain(path)}`,
        add: () => context.addPath(link.where.cwd, path),
      })),
    ]);
    const options = { placeHolder: "Add to the next message", ignoreFocusOut: true };
    const picked = await vscode.window.showQuickPick(items, options);
    await picked?.add();
  }

  private async list(): Promise<string[]> {
    await this.link.ready();
    return (await this.link.call<{ paths: string[] }>("_a3s/files")).paths;
  }
}
