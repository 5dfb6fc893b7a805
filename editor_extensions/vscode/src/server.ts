/** One `a3s code acp` process, and the ACP connection to it. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";

const START_SECONDS = 60;
const STOP_SECONDS = 5;
const STDERR_TAIL = 1000;

export const Code = {
  cancelled: -32800,
  internal: -32603,
  noModel: -32000,
  notFound: -32002,
  busy: 1003,
};

export class MissingProgram extends Error {}

export function hasCode(error: unknown, code: number): boolean {
  return isRefusal(error) && error.code === code;
}

/** Whether the server answered with this error, as opposed to going away. */
export function isRefusal(error: unknown): error is acp.RequestError {
  return error instanceof acp.RequestError;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export class Server {
  readonly agent: acp.ClientContext;
  /** Resolves with the cause once the process has ended. */
  readonly ended: Promise<string>;
  /** It has a session in the background, and goes on when we leave. */
  stays = false;
  private readonly process: ChildProcessWithoutNullStreams;
  private readonly connection: acp.ClientConnection;

  constructor(client: acp.ClientApp, cwd: string, log: vscode.OutputChannel) {
    const settings = vscode.workspace.getConfiguration("a3s");
    const program = findProgram(settings.get<string>("path") || "a3s");
    const args = ["code", "acp", ...settings.get<string[]>("arguments", [])];
    log.appendLine(`Starting ${program} in ${cwd}`);
    this.process = spawn(program, args, { cwd, detached: true }); // /bg outlives the window
    let said = "";
    this.process.stderr.setEncoding("utf8").on("data", (text: string) => {
      log.append(text);
      said = (said + text).slice(-STDERR_TAIL);
    });
    this.ended = new Promise((resolve) => {
      this.process.on("error", (error) => resolve(error.message));
      this.process.on("exit", (code, signal) => {
        const lastLine = said.trim().split("\n").at(-1); // the log has the rest
        resolve(`It ended with ${signal ?? `exit code ${code}`}.\n${lastLine}`.trim());
      });
    });
    const output = Readable.toWeb(this.process.stdout) as ReadableStream<Uint8Array>;
    this.connection = client.connect(acp.ndJsonStream(Writable.toWeb(this.process.stdin), output));
    this.agent = this.connection.agent;
    void Promise.race([this.connection.closed, this.ended]).then(() => this.stop());
  }

  get connected(): boolean {
    return !this.connection.signal.aborted;
  }

  async initialize(): Promise<void> {
    const limit = setTimeout(() => this.stop(), START_SECONDS * 1000);
    try {
      await this.agent.request("initialize", {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: {
          fs: { readTextFile: true, writeTextFile: true },
          elicitation: { form: {} },
          session: { notices: {}, compaction: {} },
        },
      });
    } catch (error) {
      throw this.connected ? error : new Error(await this.ended);
    } finally {
      clearTimeout(limit);
    }
  }

  /** The end of its input lets the server stop its commands and release its session. */
  async stop(): Promise<void> {
    this.connection.close();
    this.process.stdin.end();
    if (this.stays) return;
    const limit = setTimeout(() => this.process.kill("SIGKILL"), STOP_SECONDS * 1000);
    await this.ended;
    clearTimeout(limit);
  }
}

/** Never a relative path, which would name a file of the project. */
function findProgram(setting: string): string {
  const name = setting.replace(/^~(?=\/)/, homedir());
  // An editor started from the desktop often lacks the folder that uv and pipx install to.
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local", "bin")];
  const places = isAbsolute(name)
    ? [name]
    : folders.filter(isAbsolute).map((folder) => join(folder, name));
  const found = places.find(existsSync);
  if (!found) throw new MissingProgram(name);
  return found;
}
