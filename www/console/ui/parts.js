// The small parts that views are made of.  A tone is "good", "warn", "bad" or "", and is always
// shown beside words that say the same.

import { h } from "../lib/dom.js";
import { explain } from "./errors.js";

export function button(label, onclick, props = {}) {
  return h("button", { key: label, type: "button", onclick, ...props }, label);
}

/** A button in a row of a table.  The subject tells a screen reader which row it is in. */
export function rowButton(label, subject, onclick) {
  return button(label, onclick, { class: "small", "aria-label": `${label} ${subject}` });
}

export function badge(text, tone = "") {
  return h("span.badge", { class: tone }, text);
}

export function meter(label, part, whole, tone = "") {
  const filled = whole > 0 ? Math.min(Math.max(part / whole, 0), 1) : 0;

  return h("div.meter", {
    class: tone, role: "meter", vars: { filled },
    "aria-label": label, "aria-valuenow": Math.round(100 * filled),
  });
}

/** One figure.  Put tiles into h("div.tiles"). */
export function tile(label, figure, { unit, note, bar, tone }) {
  return h("section.tile", { key: label, class: tone, "aria-label": label },
    h("h2", label),
    h("p.figure", h("strong", figure), unit && [" ", h("span", unit)]),
    bar,
    h("p.note", note));
}

/** `aside` is a control or a link that stands beside the title. */
export function card(title, { note, aside } = {}, ...content) {
  return h("section.card", { key: title, tabindex: -1, "aria-label": title },
    h("header", h("div", h("h2", title), note && h("p.note", note)), aside),
    content);
}

/** What the reader must see first: a state, and what to do about it. */
export function verdict(tone, headline, ...content) {
  return h("section.verdict", { class: tone, "aria-label": "Status" },
    h("h2", { "aria-live": "polite" }, headline),
    content);
}

export function empty(...content) {
  return h("p.empty", content);
}

/** Each fact is [name, value], or false to leave it out. */
export function facts(pairs) {
  return h("dl.facts", pairs.map((pair) => pair && h("div", h("dt", pair[0]), h("dd", pair[1]))));
}

/** Calls describe() with a resource's data, once there is any. */
export function whenLoaded(resource, describe) {
  if (resource.data !== null) {
    return describe(resource.data);
  }
  return resource.error ? h("p.empty.failure", explain(resource.error)) : empty("Loading…");
}
