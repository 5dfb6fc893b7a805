/** The item in the status bar. */

import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { State } from "./shared";

export function statusItem(chat: Chat): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  item.name = "a3s";
  item.command = "a3s.open";
  const draw = () => {
    const { obstacle, options, asks } = chat.state;
    const choices = Object.entries(options).map(([name, value]) => `${name}: ${value}`);
    item.text = textFor(chat.state);
    item.tooltip = obstacle?.title ?? ["Open the a3s chat", ...choices].join("\n");
    item.backgroundColor = asks.length
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
  };
  draw();
  item.show();
  return vscode.Disposable.from(item, chat.onChange(draw));
}

function textFor({ obstacle, connecting, working, asks, options }: State): string {
  if (obstacle) return "$(warning) a3s: not running";
  if (asks.length) return "$(bell-dot) a3s: waiting for you";
  if (connecting) return "$(loading~spin) a3s: starting";
  if (working) return "$(loading~spin) a3s: working";
  return `$(comment-discussion) a3s${options.mode ? `: ${options.mode}` : ""}`;
}
