/** Completions for a `/command` or an `@file` at the end of the input. */

import { useEffect, useState } from "preact/hooks";
import type { SlashCommand } from "../src/shared";
import { send, useMessages } from "./host";

/** `text` is the whole input once this is picked. */
export type Completion = {
  label: string;
  hint?: string;
  detail?: string;
  text: string;
  path?: string;
};

export function useCompletions(text: string, commands: SlashCommand[]): Completion[] {
  const mention = text.match(/(?:^|\s)@(\S*)$/)?.[1];
  const [files, setFiles] = useState({ query: "", paths: [] as string[] });
  useMessages((message) => message.type === "files" && setFiles(message));
  useEffect(() => {
    if (mention !== undefined) send({ type: "findFiles", query: mention });
  }, [mention]);

  if (mention !== undefined) {
    const before = text.slice(0, text.length - mention.length);
    const paths = files.paths.filter((path) => path.toLowerCase().includes(mention.toLowerCase()));
    return paths.map((path) => ({ label: path, path, text: `${before}${path} ` }));
  }
  const typed = text.match(/^\/(\S*)$/)?.[1];
  if (typed === undefined) return [];
  return commands
    .filter(({ name }) => name.includes(typed))
    .sort((a, b) => a.name.indexOf(typed) - b.name.indexOf(typed))
    .map(({ name, hint, description }) => ({
      label: `/${name}`,
      hint,
      detail: description,
      text: `/${name} `,
    }));
}

type Props = { items: Completion[]; cursor: number; onPick: (item: Completion) => void };

export function Menu({ items, cursor, onPick }: Props) {
  return (
    <div class="menu" role="listbox" id="menu" aria-label="Completions">
      {items.map((item, index) => (
        <button
          key={item.label}
          id={`completion-${index}`}
          type="button"
          role="option"
          tabIndex={-1}
          aria-selected={index === cursor}
          ref={(row) => {
            if (index === cursor) row?.scrollIntoView({ block: "nearest" });
          }}
          onClick={() => onPick(item)}
        >
          <div class="clipped">
            {item.label} <span class="muted">{item.hint}</span>
          </div>
          <div class="clipped muted">{item.detail}</div>
        </button>
      ))}
    </div>
  );
}
