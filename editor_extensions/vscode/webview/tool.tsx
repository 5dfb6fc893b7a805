/** A tool call's card. */

import { useState } from "preact/hooks";
import type { DiffSummary, Tool } from "../src/shared";
import { send } from "./host";
import { Markdown } from "./markdown";
import { Action, Icon, visible } from "./parts";

const KINDS: Record<Tool["kind"], string> = {
  read: "file",
  edit: "edit",
  delete: "trash",
  move: "arrow-right",
  search: "search",
  execute: "terminal",
  think: "checklist",
  fetch: "globe",
  switch_mode: "arrow-swap",
  other: "tools",
};
const STATUSES: Record<Tool["status"], [icon: string, label: string]> = {
  pending: ["circle-large-outline", "Waiting"],
  in_progress: ["loading", "Running"],
  completed: ["check", "Done"],
  failed: ["close", "Failed"],
};
const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed" };

export function ToolCard({ id, tool }: { id: string; tool: Tool }) {
  const { kind, status, diff, output, path } = tool;
  const [toggled, setToggled] = useState<boolean>();
  const isOpen = toggled ?? (Boolean(diff) || kind === "execute" || status === "failed");
  const showsDiff = diff && status !== "failed";
  const name = tool.agent ? tool.title.replace(`[${tool.agent}] `, "") : tool.title;
  const [icon, label] = STATUSES[status];
  return (
    <section class={`tool ${kind} ${status} ${isOpen && (showsDiff || output) ? "card" : ""}`}>
      <header>
        <button
          type="button"
          class="toggle"
          aria-expanded={isOpen}
          title={visible(tool.title)}
          onClick={() => setToggled(!isOpen)}
        >
          <Icon name={KINDS[kind]} />
          {tool.agent && <span class="badge">{tool.agent}</span>}
          <span class="clipped name">{visible(name)}</span>
          {showsDiff && diff.added > 0 && <span class="plus">+{diff.added}</span>}
          {showsDiff && diff.removed > 0 && <span class="minus">−{diff.removed}</span>}
        </button>
        {path && (
          <Action
            label="Open the file"
            icon="go-to-file"
            onClick={() => send({ type: "open", target: path })}
          />
        )}
        {diff && (
          <Action label="Open the diff" icon="diff" onClick={() => send({ type: "review", id })} />
        )}
        <span class="status" role="img" title={label} aria-label={label}>
          <Icon name={icon} />
        </span>
      </header>
      {isOpen && showsDiff && <Preview diff={diff} />}
      {isOpen && output && <Markdown text={output} />}
    </section>
  );
}

function Preview({ diff }: { diff: DiffSummary }) {
  return (
    <pre class="preview">
      {diff.lines.map((line, index) => (
        <div key={index} class={LINE_KINDS[line.charAt(0)]}>
          {visible(line)}
        </div>
      ))}
    </pre>
  );
}
