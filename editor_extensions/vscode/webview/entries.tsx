/** The rows of the transcript. */

import { memo } from "preact/compat";
import type { Document, Entry, Table, Tree } from "../src/shared";
import { send } from "./host";
import { Markdown } from "./markdown";
import { ChipView, Icon, visible } from "./parts";
import { ToolCard } from "./tool";

const SHORT_CELL = 16;

export const EntryView = memo(({ id, entry }: { id: string; entry: Entry }) => {
  switch (entry.type) {
    case "user":
      return (
        <div class="user">
          <p>{entry.text}</p>
          {entry.chips.length > 0 && (
            <div class="chips">
              {entry.chips.map((chip, index) => (
                <ChipView key={index} chip={chip} />
              ))}
            </div>
          )}
        </div>
      );
    case "agent":
      return (
        <div class="agent">
          <Markdown text={entry.text} />
        </div>
      );
    case "thought":
      return (
        <details class="thought">
          <summary>
            <Icon name="lightbulb" />
            Thinking
          </summary>
          <Markdown text={entry.text} />
        </details>
      );
    case "notice":
      return (
        <div
          class={`notice ${entry.severity}`}
          role={entry.severity === "error" ? "alert" : "status"}
        >
          <Icon name={entry.severity} />
          <p>{visible(entry.text)}</p>
        </div>
      );
    case "view":
      return (
        <section class="view card">
          <header>{entry.title}</header>
          <div class="body">
            <ViewBody view={entry.view} />
          </div>
        </section>
      );
    case "tool":
      return <ToolCard id={id} tool={entry} />;
  }
});

function ViewBody({ view }: { view: Document | Table | Tree }) {
  switch (view.type) {
    case "document":
      return view.format === "markdown" ? (
        <Markdown text={view.text} />
      ) : (
        <pre>{visible(view.text)}</pre>
      );
    case "table":
      return (
        <table>
          <thead>
            <tr>
              {view.columns.map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {view.rows.map(({ cells, command }, row) => (
              <tr key={row}>
                {cells.map((cell, column) => (
                  <td key={column} class={cell.length > SHORT_CELL ? "long" : "short"}>
                    <Runs label={cell} command={column ? undefined : command} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      );
    case "tree":
      return (
        <ul class="tree">
          {view.nodes.map(({ label, depth, command }, index) => (
            <li key={index} style={{ paddingLeft: `${depth}em` }}>
              <Runs label={label} command={command} />
            </li>
          ))}
        </ul>
      );
  }
}

function Runs({ label, command }: { label: string; command?: string }) {
  if (!command) return <>{visible(label)}</>;
  return (
    <button
      type="button"
      class="link"
      title={`/${command}`}
      onClick={() => send({ type: "run", text: command })}
    >
      {visible(label)}
    </button>
  );
}
