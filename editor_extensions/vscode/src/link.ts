/** Keeps a server running with one open session, and moves between sessions. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Chat } from "./chat";
import { obstacleFor, workspaceObstacle } from "./obstacles";
import { Code, hasCode, messageOf, Server } from "./server";
import type { View } from "./shared";
import { optionsOf, ours, type Updates } from "./updates";

const RESTARTS = 3;
const RESTART_WINDOW_MS = 60_000;
const LAST_SESSION = "session";

type Choices = Record<string, string>;
type Opened = Pick<acp.NewSessionResponse, "sessionId" | "configOptions" | "_meta">;

function stayingOf(params: unknown): boolean {
  return (params as { staying?: unknown }).staying === true;
}

export class Link {
  sessionId?: string;
  private server?: Server;
  /** Starts and changes of session run one after another, and no message overtakes them. */
  private queue?: Promise<void>;
  /** The session is another process's, and keeps the choices that it has there. */
  private joined = false;
  private crashes: number[] = [];
  /** While a session is being opened, so that a failure leaves the chat as it was. */
  private held?: acp.SessionNotification[];

  constructor(
    private readonly chat: Chat,
    private readonly updates: Updates,
    private readonly client: acp.ClientApp,
    private readonly memory: vscode.Memento,
    private readonly log: vscode.OutputChannel,
  ) {
    client.onNotification("session/update", ({ params }) => this.receive(params));
    client.onNotification("_a3s/staying", stayingOf, ({ params }) => {
      if (this.server) this.server.stays = params;
    });
  }

  /** A session works in the first folder, and may use the others. */
  get where(): acp.NewSessionRequest {
    const [cwd = "", ...others] =
      vscode.workspace.workspaceFolders?.map(({ uri }) => uri.fsPath) ?? [];
    return { cwd, mcpServers: [], ...(others.length ? { additionalDirectories: others } : {}) };
  }

  /** Starts the server at first use, and waits until the session is settled. */
  async ready(): Promise<void> {
    if (this.server?.connected === false) await this.server.ended;
    await (this.queue ?? this.restart());
  }

  restart(chosen: Choices = {}): Promise<void> {
    return this.inOrder(() => this.start(chosen));
  }

  async restartIfUsed(): Promise<void> {
    if (this.queue) await this.restart();
  }

  async stop(): Promise<void> {
    const { server } = this;
    this.server = this.sessionId = undefined;
    await server?.stop();
  }

  /** A request that names the open session, if there is one. */
  call<Result>(
    method: string,
    params: object = {},
    cancellationSignal?: AbortSignal,
  ): Promise<Result> {
    return this.agent.request<Result>(
      method,
      { sessionId: this.sessionId, ...params },
      { cancellationSignal },
    );
  }

  async command(words: string[], signal?: AbortSignal): Promise<View> {
    return (await this.call<{ view: View }>("_a3s/command", { words }, signal)).view;
  }

  async cancel(): Promise<void> {
    if (this.sessionId) await this.agent.notify("session/cancel", { sessionId: this.sessionId });
  }

  async *saved(): AsyncGenerator<acp.SessionInfo> {
    let cursor: string | undefined;
    do {
      const page = await this.agent.request("session/list", { cwd: this.where.cwd, cursor });
      yield* page.sessions;
      cursor = page.nextCursor ?? undefined;
    } while (cursor);
  }

  startAfresh(): Promise<void> {
    return this.inOrder(async () => {
      const chosen = this.chat.state.options;
      await this.create();
      await this.carryOver(chosen);
    });
  }

  async resume(sessionId: string): Promise<void> {
    try {
      await this.inOrder(() => this.load(sessionId));
    } catch (error) {
      if (!hasCode(error, Code.busy)) throw error;
      await this.offerFork(sessionId);
    }
  }

  async fork(sessionId: string): Promise<void> {
    await this.inOrder(async () => {
      this.requireIdle();
      const copy = await this.call<Opened>("session/fork", { sessionId, ...this.where });
      await this.load(copy.sessionId);
    });
    this.chat.say("info", "This is a fork. The original session stays as it was.");
  }

  private get agent(): acp.ClientContext {
    if (!this.server) throw new Error("a3s is not running.");
    return this.server.agent;
  }

  private inOrder(action: () => Promise<void>): Promise<void> {
    const done = Promise.resolve(this.queue).then(action);
    this.queue = done.catch(() => {}); // the caller reports it
    return done;
  }

  private requireIdle(): void {
    if (this.sessionId && this.chat.ownTurns > 0)
      throw new Error("A turn is running. Stop it first.");
  }

  private async start(chosen: Choices): Promise<void> {
    await this.stop();
    const obstacle = workspaceObstacle();
    this.chat.set({ obstacle, connecting: !obstacle });
    if (obstacle) return;
    try {
      const server = new Server(this.client, this.where.cwd, this.log);
      await server.initialize();
      this.server = server;
      void server.ended.then((cause) => {
        if (this.server === server) void this.recover(cause);
      });
      await this.reopen();
      if (!this.joined) await this.carryOver(chosen);
    } catch (error) {
      this.chat.set({ obstacle: obstacleFor(error) });
    } finally {
      this.chat.set({ connecting: false });
    }
  }

  /** The session that this workspace had last, or else a new one. */
  private async reopen(): Promise<void> {
    const last = this.memory.get<string>(LAST_SESSION);
    if (!last) return this.create();
    try {
      await this.load(last);
    } catch (error) {
      await this.create();
      if (hasCode(error, Code.busy)) void this.chat.attempt(() => this.offerFork(last));
      else if (!hasCode(error, Code.notFound))
        this.chat.say("warning", `The last session did not open: ${messageOf(error)}`);
    }
  }

  private async recover(cause: string): Promise<void> {
    this.log.appendLine(cause);
    const now = Date.now();
    this.crashes = [...this.crashes.filter((at) => at > now - RESTART_WINDOW_MS), now];
    if (this.crashes.length > RESTARTS) {
      this.chat.set({ obstacle: obstacleFor(`The server keeps stopping. ${cause}`) });
      return this.stop();
    }
    await this.restart(this.chat.state.options);
    if (this.sessionId)
      this.chat.say("warning", `The server stopped and was started again. ${cause}`);
  }

  private async offerFork(sessionId: string): Promise<void> {
    const { choice } = await this.chat.ask({
      title: "That session is open in another process",
      detail: "Fork it to go on with a copy, or close it there and try again.",
      choices: [
        { id: "fork", label: "Fork It" },
        { id: "retry", label: "Try Again" },
        { id: "", label: "Cancel" },
      ],
    });
    if (choice === "fork") await this.fork(sessionId);
    if (choice === "retry") await this.resume(sessionId);
  }

  private create(): Promise<void> {
    return this.open(() => this.agent.request("session/new", this.where));
  }

  private load(sessionId: string): Promise<void> {
    return this.open(async () => ({
      ...(await this.agent.request("session/load", { sessionId, ...this.where })),
      sessionId,
    }));
  }

  private async open(request: () => Promise<Opened>): Promise<void> {
    this.requireIdle();
    const left = this.sessionId;
    const held: acp.SessionNotification[] = [];
    this.held = held;
    try {
      const opened = await request();
      const { sessionId, configOptions } = opened;
      this.joined = ours<{ joined: boolean }>(opened).joined === true;
      this.chat.follow(false);
      this.sessionId = sessionId;
      this.updates.clear();
      this.chat.set({ options: optionsOf(configOptions ?? []), obstacle: undefined });
    } finally {
      this.held = undefined;
      for (const notification of held) this.receive(notification);
    }
    void this.memory.update(LAST_SESSION, this.sessionId);
    if (left && left !== this.sessionId) await this.call("session/close", { sessionId: left });
  }

  private async carryOver(chosen: Choices): Promise<void> {
    for (const [configId, value] of Object.entries(chosen)) {
      if (this.chat.state.options[configId] === value) continue;
      await this.chat.attempt(() => this.call("session/set_config_option", { configId, value }));
    }
  }

  private receive(notification: acp.SessionNotification): void {
    if (this.held) this.held.push(notification);
    else if (notification.sessionId === this.sessionId) this.updates.apply(notification.update);
  }
}
