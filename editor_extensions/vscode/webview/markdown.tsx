/** Markdown from the model. It gives no HTML of its own, no images and only harmless links. */

import hljs from "highlight.js/lib/common";
import markdownIt from "markdown-it";
import { useMemo } from "preact/hooks";
import { send } from "./host";
import { visible } from "./parts";

const MOST_HIGHLIGHTED = 20_000;
const COPY =
  '<button type="button" class="action copy" title="Copy" aria-label="Copy"><i class="codicon codicon-copy"></i></button>';

const markdown = markdownIt({ html: false, linkify: true }).disable("image");
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // setup.py is no web site
markdown.validateLink = (url) => /^https?:\/\//i.test(url) || /^[^:]*(:\d+)*$/.test(url);
markdown.renderer.rules.fence = (tokens, index) => {
  const { content = "", info = "" } = tokens[index] ?? {};
  const [language = ""] = info.trim().split(/\s/);
  const isKnown = hljs.getLanguage(language) && content.length < MOST_HIGHLIGHTED;
  const code = isKnown
    ? hljs.highlight(content, { language }).value
    : markdown.utils.escapeHtml(content);
  return `<div class="code">${COPY}<pre><code>${code}</code></pre></div>`;
};

export function Markdown({ text }: { text: string }) {
  const html = useMemo(() => markdown.render(visible(text)), [text]);
  return <div class="markdown" dangerouslySetInnerHTML={{ __html: html }} />;
}

// On the way down, before VS Code's own handler can open a link.
document.addEventListener(
  "click",
  (event) => {
    const target = (event.target as Element).closest(".markdown a, .markdown .copy");
    if (!target) return;
    event.preventDefault();
    event.stopPropagation();
    const href = target.getAttribute("href");
    if (href === null) send({ type: "copy", text: target.nextElementSibling?.textContent ?? "" });
    else
      send({
        type: "open",
        target: /^https?:/i.test(href) ? href : markdown.normalizeLinkText(href),
      });
  },
  { capture: true },
);
