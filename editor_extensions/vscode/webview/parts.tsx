/** Small pieces that the rest is made of. */

import type { ComponentChildren } from "preact";
import type { Chip } from "../src/shared";

const HIDING = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Control and direction characters are spelled out, so that an approval hides nothing. */
export function visible(text: string): string {
  const spell = (found: string) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(HIDING, spell);
}

export function Icon({ name }: { name: string }) {
  return (
    <i
      class={`codicon codicon-${name} ${name === "loading" ? "codicon-modifier-spin" : ""}`}
      aria-hidden="true"
    />
  );
}

type ActionProps = {
  label: string;
  icon?: string;
  onClick: () => void;
  children?: ComponentChildren;
};

/** A quiet button, as in VS Code's toolbars. */
export function Action({ label, icon, onClick, children }: ActionProps) {
  return (
    <button type="button" class="action" title={label} aria-label={label} onClick={onClick}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

/** The first is the main one. */
export function Buttons({ labels, onPick }: { labels: string[]; onPick: (index: number) => void }) {
  return (
    <div class="buttons">
      {labels.map((label, index) => (
        // The second click of a double click would answer whatever is asked next.
        <button key={label} type="button" onClick={(event) => event.detail < 2 && onPick(index)}>
          {visible(label)}
        </button>
      ))}
    </div>
  );
}

export function ChipView({ chip, children }: { chip: Chip; children?: ComponentChildren }) {
  return (
    <span class="chip">
      <Icon name={chip.icon} />
      <span class="clipped">{chip.label}</span>
      {children}
    </span>
  );
}
