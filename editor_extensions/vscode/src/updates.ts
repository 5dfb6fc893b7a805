/** Turns the server's `session/update`s into changes of the chat. */

import type * as acp from "@agentclientprotocol/sdk";
import type { Chat } from "./chat";
import { chipOf } from "./context";
import { type Diffs, summarize } from "./diffs";
import type { Severity, SlashCommand, Tool } from "./shared";

const COMPACTION: Record<string, string> = {
  in_progress: "Summarizing the conversation to make room…",
  completed: "The earlier conversation was summarized to make room.",
};

type Marks = {
  /** It is sent to the model as a prompt, and not run for a view. */
  prompt?: boolean | "withArguments";
  /** What follows its name is sent as typed, as one word. */
  text?: boolean;
  /** After one of these it is run for a view, whatever `prompt` says. */
  verbs?: string[];
};
export type Announced = SlashCommand & Marks;

/** Our server's additions to a message. */
export function ours<Fields>(message: { _meta?: Record<string, unknown> | null }): Partial<Fields> {
  return message._meta?.a3s ?? {};
}

export function textOf(content: acp.ToolCallContent[]): string {
  return content
    .flatMap((part) =>
      part.type === "content" && part.content.type === "text" ? [part.content.text] : [],
    )
    .join("\n\n");
}

export function optionsOf(options: acp.SessionConfigOption[]): Record<string, string> {
  return Object.fromEntries(options.map((option) => [option.id, String(option.currentValue)]));
}

export class Updates {
  announced: Announced[] = [];

  constructor(
    private readonly chat: Chat,
    private readonly diffs: Diffs,
    private readonly ownCommands: SlashCommand[],
  ) {}

  clear(): void {
    this.chat.clear();
    this.diffs.clear();
  }

  apply(update: acp.SessionUpdate): void {
    const { chat } = this;
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        this.userChunk(update);
        break;
      case "agent_message_chunk":
        this.agentChunk("agent", update);
        break;
      case "agent_thought_chunk":
        this.agentChunk("thought", update);
        break;
      case "tool_call":
      case "tool_call_update":
        this.toolCall(update);
        break;
      case "plan":
        chat.set({ plan: update.entries });
        break;
      case "usage_update":
        chat.set({ usage: update });
        break;
      case "config_option_update":
        chat.set({ options: optionsOf(update.configOptions) });
        break;
      case "session_info_update": {
        const { working } = ours<{ working: boolean }>(update);
        if (working !== undefined) chat.follow(working);
        chat.set({ title: update.title ?? chat.state.title });
        break;
      }
      case "available_commands_update":
        this.announce(update.availableCommands);
        break;
      case "notice":
        chat.say(
          update.severity as Severity,
          [update.title, update.description ?? ""].join("\n").trim(),
        );
        break;
      case "compaction_update": {
        const text =
          COMPACTION[update.status] ?? `The conversation was not summarized. ${update.error ?? ""}`;
        chat.say(update.error ? "warning" : "info", text, update.compactionId);
      }
    }
  }

  toolCall(call: acp.ToolCallUpdate): void {
    const known = this.chat.entries.get(call.toolCallId);
    const tool: Tool =
      known?.type === "tool"
        ? known
        : { type: "tool", title: "", kind: "other", status: "pending" };
    tool.title = call.title ?? tool.title;
    tool.kind = call.kind ?? tool.kind;
    tool.status = call.status ?? tool.status;
    tool.path = call.locations?.[0]?.path ?? tool.path;
    tool.agent ??= ours<{ agent: string }>(call).agent;
    if (call.content) tool.output = textOf(call.content);
    const diffs = call.content?.filter((part) => part.type === "diff");
    if (diffs?.length) {
      tool.diff = summarize(diffs);
      this.diffs.keep(call.toolCallId, diffs);
    }
    this.chat.put(tool, call.toolCallId);
  }

  private userChunk({ messageId, content }: acp.ContentChunk): void {
    const known = this.chat.entries.get(messageId ?? "");
    const entry = known?.type === "user" ? known : { type: "user" as const, text: "", chips: [] };
    if (content.type === "text") entry.text += content.text;
    else entry.chips = [...entry.chips, chipOf(content)];
    this.chat.put(entry, messageId ?? undefined);
  }

  private agentChunk(type: "agent" | "thought", { messageId, content }: acp.ContentChunk): void {
    if (content.type !== "text") return;
    const known = this.chat.entries.get(messageId ?? "");
    const before = known?.type === type ? known.text : "";
    this.chat.put({ type, text: before + content.text }, messageId ?? undefined);
  }

  private announce(commands: acp.AvailableCommand[]): void {
    this.announced = commands
      .filter(({ name }) => !this.ownCommands.some((own) => own.name === name))
      .map((command) => ({
        name: command.name,
        description: command.description,
        hint: command.input?.hint,
        ...ours<Marks>(command),
      }));
    const all = [...this.ownCommands, ...this.announced];
    this.chat.set({ commands: all.sort((a, b) => a.name.localeCompare(b.name)) });
  }
}
