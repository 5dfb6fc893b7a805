/** What the chat says when it cannot have a session. */

import * as vscode from "vscode";
import { Code, hasCode, MissingProgram, messageOf } from "./server";
import type { Obstacle } from "./shared";

const SETTINGS: Obstacle["actions"] = {
  "Open Settings": ["workbench.action.openSettings", "@ext:a3s.a3s"],
};

export function workspaceObstacle(): Obstacle | undefined {
  if (!vscode.workspace.isTrusted) {
    return {
      title: "This workspace is not trusted",
      text: "a3s reads files and runs commands, so it does not start in Restricted Mode.",
      actions: { "Manage Workspace Trust": ["workbench.trust.manage"] },
    };
  }
  if (!vscode.workspace.workspaceFolders?.length) {
    return {
      title: "No folder is open",
      text: "a3s works in a project's folder.",
      actions: { "Open Folder": ["vscode.openFolder"] },
    };
  }
}

export function obstacleFor(error: unknown): Obstacle {
  if (error instanceof MissingProgram) {
    return {
      title: "a3s was not found",
      text:
        `There is no program “${error.message}”. Install it by running “uv tool install .” in a clone ` +
        "of its repository, or set a3s.path to what “command -v a3s” prints in a terminal.",
      actions: { "Try Again": ["a3s.restart"], ...SETTINGS },
    };
  }
  if (hasCode(error, Code.noModel)) {
    return {
      title: "No model is set up",
      text: "Choose a provider or a local model. It is saved in your a3s config, for the terminal too.",
      actions: { "Set Up a Model": ["a3s.setUp"], "Try Again": ["a3s.restart"] },
    };
  }
  return {
    title: "a3s is not running",
    text: messageOf(error),
    actions: { Restart: ["a3s.restart"], "Show Log": ["a3s.showLog"], ...SETTINGS },
  };
}
