/** What sits around the transcript: questions, the plan, and the reason there is no session. */

import { useState } from "preact/hooks";
import type { Obstacle, State } from "../src/shared";
import { send } from "./host";
import { Markdown } from "./markdown";
import { Action, Buttons, Icon, visible } from "./parts";

const STEPS = {
  pending: "circle-large-outline",
  in_progress: "arrow-circle-right",
  completed: "pass-filled",
};

/** It never takes the focus, so keys meant for something else cannot answer it. */
export function AskCard({ ask }: { ask: State["asks"][number] }) {
  const { id, choices, diffOf } = ask;
  const [text, setText] = useState(ask.value ?? "");
  const answer = (choice?: string) =>
    send({ type: "answer", id, answer: { choice, text: text.trim() } });
  return (
    <section class="ask card" aria-label="a3s asks">
      <header>
        <h2>{visible(ask.title)}</h2>
        {diffOf && (
          <Action
            label="Review the change"
            icon="diff"
            onClick={() => send({ type: "review", id: diffOf })}
          >
            Review
          </Action>
        )}
      </header>
      {ask.code && <pre>{visible(ask.code)}</pre>}
      {ask.markdown && <Markdown text={ask.markdown} />}
      {ask.detail && <p class="muted detail">{visible(ask.detail)}</p>}
      <Buttons
        labels={choices.map(({ label }) => label)}
        onPick={(index) => answer(choices[index]?.id)}
      />
      {ask.field && (
        <textarea
          class={ask.value ? "edited" : ""}
          placeholder={ask.field}
          aria-label={ask.field}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
            event.preventDefault();
            if (text.trim()) answer();
          }}
        />
      )}
    </section>
  );
}

export function Plan({ steps }: { steps: State["plan"] }) {
  const done = steps.filter(({ status }) => status === "completed").length;
  return (
    <details class="plan card" open={done < steps.length}>
      <summary>
        <Icon name="chevron-right" />
        Plan{" "}
        <span class="muted">
          {done} of {steps.length}
        </span>
      </summary>
      <ol>
        {steps.map(({ content, status }, index) => (
          <li key={index} class={status}>
            <Icon name={STEPS[status]} />
            {visible(content)}
          </li>
        ))}
      </ol>
    </details>
  );
}

export function ObstacleCard({ obstacle }: { obstacle: Obstacle }) {
  const labels = Object.keys(obstacle.actions);
  return (
    <section class="splash" role="alert">
      <Icon name="debug-disconnect" />
      <h2>{obstacle.title}</h2>
      <p>{visible(obstacle.text)}</p>
      <Buttons
        labels={labels}
        onPick={(index) => send({ type: "act", label: labels[index] ?? "" })}
      />
    </section>
  );
}

export function Welcome() {
  return (
    <section class="splash welcome">
      <Icon name="comment-discussion" />
      <h2>What shall we work on?</h2>
      <p>
        Type <kbd>@</kbd> to add a file, <kbd>/</kbd> for commands, or <kbd>!</kbd> to run one of
        your own.
      </p>
    </section>
  );
}
