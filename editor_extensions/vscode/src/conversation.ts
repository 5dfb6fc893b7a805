/** What the user types: prompts, `/commands` and `!commands`. */

import type * as acp from "@agentclientprotocol/sdk";
import { split } from "shlex";
import * as vscode from "vscode";
import type { Chat } from "./chat";
import { type Context, chipOf } from "./context";
import { showHistory } from "./history";
import type { Link } from "./link";
import { Code, hasCode, isRefusal } from "./server";
import type { SlashCommand, View } from "./shared";
import type { Announced, Updates } from "./updates";
import type { Views } from "./views";

export const OWN_COMMANDS: SlashCommand[] = [
  { name: "clear", description: "Start a new session. This one can be resumed." },
  {
    name: "fork",
    description: "Go on in a copy of this session, or of a saved one.",
    hint: "[id]",
  },
  { name: "resume", description: "Switch to a saved session.", hint: "[id]" },
];

const ENDINGS: Record<string, string> = {
  cancelled: "Stopped.",
  max_tokens: "The model's output limit cut the reply off.",
  refusal: "The model refused; that request is left out of the conversation.",
};

type Ending = { stopReason?: string; outcome?: string };

export class Conversation {
  private readonly returned = new vscode.EventEmitter<string>();
  /** Text that did not reach the session, for the input box to take back. */
  readonly onReturned = this.returned.event;
  private readonly commands = new Set<AbortController>();

  constructor(
    private readonly chat: Chat,
    private readonly link: Link,
    private readonly updates: Updates,
    private readonly views: Views,
    private readonly context: Context,
  ) {}

  async submit(text: string): Promise<void> {
    await this.link.ready();
    if (!this.link.sessionId) return this.returned.fire(text);
    try {
      const words = this.commandWords(text);
      if (words) await this.run(words);
      else if (text.startsWith("!"))
        await this.work("_a3s/shell", { command: text.slice(1).trim() });
      else await this.prompt(text, this.context.take());
    } catch (error) {
      this.returned.fire(text);
      throw error;
    }
  }

  /** Runs a command, and then whichever its view leads to. */
  async run(words: string[]): Promise<void> {
    const { link } = this;
    await link.ready();
    const [name, id] = words;
    if (name === "clear") return link.startAfresh();
    if (name === "attach" && id) return link.resume(id);
    if (name === "resume") return id ? link.resume(id) : showHistory(link);
    if (name === "fork") return link.fork(id ?? link.sessionId ?? "");
    const view = await this.fetchView(words);
    if (!view) return;
    const mayShorten = (name === "rewind" || name === "redo") && view.type === "document";
    if (mayShorten && link.sessionId) await link.resume(link.sessionId);
    const next = await this.views.show(view, words);
    if (next) await this.run(next);
  }

  /** Stops the turn, and any command that is still at work. */
  cancel(): Promise<void> {
    for (const command of this.commands) command.abort();
    return this.link.cancel();
  }

  async setUp(): Promise<void> {
    const said = this.chat.entries.size;
    await this.run(["config", "setup"]);
    if (!this.link.sessionId && this.chat.entries.size > said) await this.link.restart();
  }

  /** Nothing if the user stops it. */
  private async fetchView(words: string[]): Promise<View | undefined> {
    const command = new AbortController();
    this.commands.add(command);
    this.chat.set({ commanding: true });
    try {
      return await vscode.window.withProgress({ location: { viewId: "a3s.chat" } }, () =>
        this.link.command(words, command.signal),
      );
    } catch (error) {
      if (!hasCode(error, Code.cancelled)) throw error;
      this.chat.say("warning", `/${words[0]} was stopped.`);
    } finally {
      this.commands.delete(command);
      this.chat.set({ commanding: this.commands.size > 0 });
    }
  }

  /** A message that led to nothing goes back to the input box. */
  private async prompt(text: string, attached: acp.ContentBlock[]): Promise<void> {
    const steers = this.chat.state.working && !text.startsWith("/");
    const prompt = [{ type: "text", text }, ...attached];
    const id = this.chat.put({ type: "user", text, chips: attached.map(chipOf) });
    try {
      const { outcome } = await this.work(steers ? "_session/steering" : "session/prompt", {
        prompt,
      });
      if (outcome !== "failed") return;
      this.chat.say("warning", "The running turn did not take this message.");
    } catch (error) {
      const wasTaken = isRefusal(error)
        ? this.chat.newestSaid() !== id
        : await this.survivedRestart(text);
      if (isRefusal(error)) this.chat.say("error", error.message);
      if (wasTaken) return;
    }
    this.returned.fire(text);
    this.context.add(...attached);
  }

  private async survivedRestart(text: string): Promise<boolean> {
    await this.link.ready();
    const last = [...this.chat.entries.values()].findLast((entry) => entry.type === "user");
    return Boolean(this.link.sessionId) && last?.text === text;
  }

  /** Nothing if the text is to be sent as a prompt. */
  private commandWords(text: string): string[] | undefined {
    const [, name = "", rest] = text.match(/^\/(\S+)(?:\s+(.+))?$/s) ?? [];
    const commands: Announced[] = [...OWN_COMMANDS, ...this.updates.announced];
    const joined = commands.find((command) => command.name === `${name}:${rest}`); // /goal cancel
    if (joined && !joined.prompt) return [joined.name];
    const known = commands.find((command) => command.name === name);
    const isVerb = known?.verbs?.includes(rest?.split(/\s/)[0] ?? "");
    if (!known || known.prompt === true || (known.prompt && rest && !isVerb)) return;
    if (!rest) return [name];
    try {
      return known.text ? [name, rest] : [name, ...split(rest)];
    } catch {
      throw new Error("The command cannot be read: a quote or a backslash is left open.");
    }
  }

  private async work(method: string, params: object): Promise<Ending> {
    this.chat.countTurns(1);
    try {
      const ending = await this.link.call<Ending>(method, params);
      const why = ENDINGS[ending.stopReason ?? ""];
      if (why) this.chat.say("warning", why);
      return ending;
    } finally {
      this.chat.countTurns(-1);
    }
  }
}
