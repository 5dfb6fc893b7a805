/** The chat's webview. It can run only our script, and load nothing from the network. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { FromWebview, ToWebview } from "./shared";

export class Panel implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private readonly messages = new vscode.EventEmitter<FromWebview>();
  readonly onMessage = this.messages.event;

  constructor(
    private readonly chat: Chat,
    private readonly assets: vscode.Uri,
  ) {
    let asked = 0;
    chat.onChange((changes) => {
      const { state } = chat;
      this.post({ type: "show", state, ...changes });
      if (this.view) {
        this.view.title = state.title ?? "Chat";
        if (state.asks.length > asked) this.view.show(true);
      }
      asked = state.asks.length;
    });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.onDidDispose(() => {
      this.view = undefined;
    });
    view.webview.options = { enableScripts: true, localResourceRoots: [this.assets] };
    view.webview.onDidReceiveMessage((message: FromWebview) => {
      const { state, entries } = this.chat;
      if (message.type === "ready")
        this.post({ type: "show", state, entries: [...entries], reset: true });
      this.messages.fire(message);
    });
    view.webview.html = this.page(view.webview);
  }

  post(message: ToWebview): void {
    void this.view?.webview.postMessage(message);
  }

  /** For a command whose result is in the chat. The focus stays, as a picker may need it. */
  async reveal(): Promise<void> {
    if (this.view) this.view.show(true);
    else await vscode.commands.executeCommand("a3s.chat.focus", { preserveFocus: true });
  }

  async focus(): Promise<void> {
    await vscode.commands.executeCommand("a3s.chat.focus");
    this.post({ type: "focus" });
  }

  private page(webview: vscode.Webview): string {
    const nonce = randomUUID();
    const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.assets, name));
    const policy = [
      "default-src 'none'",
      "base-uri 'none'",
      "form-action 'none'",
      `script-src 'nonce-${nonce}'`,
      `style-src ${webview.cspSource}`,
      `font-src ${webview.cspSource}`,
    ];
    return `<!DOCTYPE html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
          <link rel="stylesheet" href="${asset("chat.css")}">
        </head>
        <body><script nonce="${nonce}" src="${asset("chat.js")}"></script></body>
      </html>`;
  }
}
