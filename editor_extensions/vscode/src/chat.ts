/** Everything that the chat shows. The webview and the status item only draw it. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { messageOf } from "./server";
import type { Answer, Ask, Entry, Severity, State } from "./shared";

const FRAME_MS = 40;

export type Changes = { entries: [string, Entry][]; reset: boolean };

export class Chat {
  readonly entries = new Map<string, Entry>();
  readonly state: State = {
    connecting: false,
    working: false,
    commanding: false,
    options: {},
    commands: [],
    plan: [],
    asks: [],
    chips: [],
  };
  private readonly changes = new vscode.EventEmitter<Changes>();
  readonly onChange = this.changes.event;
  private readonly waiting = new Map<string, (answer: Answer) => void>();
  private readonly changed = new Map<string, Entry>();
  private wasReset = false;
  /** Another client has started the turn that runs. */
  private following = false;
  ownTurns = 0;
  private frame?: NodeJS.Timeout;

  set(patch: Partial<State>): void {
    Object.assign(this.state, patch);
    this.schedule();
  }

  follow(following: boolean): void {
    this.following = following;
    this.countTurns(0);
  }

  countTurns(change: number): void {
    this.ownTurns += change;
    this.set({ working: this.ownTurns > 0 || this.following });
  }

  /** Adds an entry, or replaces the one with that id. */
  put(entry: Entry, id: string = randomUUID()): string {
    this.entries.set(id, entry);
    this.changed.set(id, entry);
    this.schedule();
    return id;
  }

  say(severity: Severity, text: string, id?: string): void {
    this.put({ type: "notice", severity, text }, id);
  }

  /** The id of the last entry that is more than a notice. */
  newestSaid(): string | undefined {
    return [...this.entries].findLast(([, entry]) => entry.type !== "notice")?.[0];
  }

  /** Runs something that the user asked for, and shows its failure. */
  async attempt(action: () => unknown): Promise<void> {
    try {
      await action();
    } catch (error) {
      this.say("error", messageOf(error));
    }
  }

  clear(): void {
    for (const id of this.waiting.keys()) this.answer(id, {});
    this.entries.clear();
    this.changed.clear();
    this.wasReset = true;
    this.set({ title: undefined, plan: [], usage: undefined });
  }

  /** The answer is empty if `signal` withdraws the question. */
  ask(ask: Ask, signal?: AbortSignal): Promise<Answer> {
    if (signal?.aborted) return Promise.resolve({});
    const id = randomUUID();
    signal?.addEventListener("abort", () => this.answer(id, {}));
    this.set({ asks: [...this.state.asks, { ...ask, id }] });
    return new Promise((resolve) => this.waiting.set(id, resolve));
  }

  answer(id: string, answer: Answer): void {
    this.waiting.get(id)?.(answer);
    this.waiting.delete(id);
    this.set({ asks: this.state.asks.filter((ask) => ask.id !== id) });
  }

  private schedule(): void {
    this.frame ??= setTimeout(() => {
      const changes = { entries: [...this.changed], reset: this.wasReset };
      this.frame = undefined;
      this.changed.clear();
      this.wasReset = false;
      this.changes.fire(changes);
    }, FRAME_MS);
  }
}
