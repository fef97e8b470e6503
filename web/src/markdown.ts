// Renders untrusted text as Markdown. HTML in it is shown as text, and an image becomes a link.

import DOMPurify from "dompurify";
import MarkdownIt from "markdown-it";

const TASK = /^\[([ xX])\] /;
const ALLOWED = {
  ALLOWED_TAGS: [
    "a",
    "blockquote",
    "br",
    "code",
    "em",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "hr",
    "li",
    "ol",
    "p",
    "pre",
    "s",
    "strong",
    "table",
    "tbody",
    "td",
    "th",
    "thead",
    "tr",
    "ul",
  ],
  ALLOWED_ATTR: ["href", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
};

const parser = new MarkdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false });
parser.renderer.rules.image = (tokens, at) => {
  const { escapeHtml } = parser.utils;
  const [address, words] = [tokens[at]?.attrGet("src"), tokens[at]?.content];
  return `<a href="${escapeHtml(String(address))}">[image: ${escapeHtml(words ?? "")}]</a>`;
};
parser.core.ruler.push("cas", ({ tokens }) => {
  tokens.forEach((token, at) => {
    // The content security policy allows no style attribute.
    const side = /text-align:(\w+)/.exec(String(token.attrGet("style")))?.[1];
    if (side !== undefined) token.attrs = [["align", side]];
    if (token.map) token.attrSet("data-start", String(token.map[0]));
    const inline = token.type === "list_item_open" ? tokens[at + 2] : undefined;
    const [first, task] = [inline?.children?.[0], TASK.exec(inline?.content ?? "")];
    if (first?.type === "text" && task && inline?.map) {
      first.content = first.content.replace(TASK, "");
      token.attrSet("data-line", String(inline.map[0]));
      token.attrSet("data-done", String(task[1] !== " "));
    }
  });
});

/**
 * Renders Markdown to sanitised DOM nodes. Each block has its first source line, counted from 0, in
 * `data-start`. If `onToggle` is given, checkboxes are enabled and call it with their line.
 */
export function render(text: string, onToggle?: (line: number) => void): DocumentFragment {
  const html = parser.render(text.replace(/^\ufeff/, ""));
  const clean = DOMPurify.sanitize(html, { ...ALLOWED, RETURN_DOM_FRAGMENT: true });
  const fragment = clean ?? new DocumentFragment();
  for (const link of fragment.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  for (const item of fragment.querySelectorAll<HTMLElement>("li[data-line]")) {
    const box = Object.assign(document.createElement("input"), {
      type: "checkbox",
      checked: item.dataset.done === "true",
      disabled: !onToggle,
      ariaLabel: item.textContent.trim().split("\n")[0],
      onchange: () => onToggle?.(Number(item.dataset.line)),
    });
    item.prepend(box);
  }
  return fragment;
}

export function toggled(text: string, line: number): string {
  const parts = text.split(/(\r\n|\r|\n)/);
  const flip = (box: string): string => (box === "[ ]" ? "[x]" : "[ ]");
  return parts
    .map((part, at) => (at === 2 * line ? part.replace(/\[[ xX]\]/, flip) : part))
    .join("");
}
