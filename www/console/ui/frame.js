// What surrounds every view: the navigation, the heading, and how old the figures are.

import { link } from "../lib/address.js";
import { signOut } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clockTime, duration } from "../lib/format.js";
import { refreshAll, wantedResources } from "../lib/resources.js";
import { explain } from "./errors.js";
import { button, empty } from "./parts.js";

export const brand = h("span.brand", "scrapegate");

/**
 * Each view is { name, title }, and is at its name under the base path.  The first has the
 * name "", and is at the base path itself.
 */
export function tabs(label, base, views, current) {
  return h("nav.tabs", { "aria-label": label }, views.map(({ name, title }) => h("a", {
    key: name,
    href: link(name ? [...base, name] : base),
    "aria-current": name === current && "page",
  }, title)));
}

export function noSuchView(base) {
  return empty("There is no such page here. ", h("a", { href: link(base) }, "Go to the start"));
}

function oldest(resources) {
  return resources.reduce((a, b) => (b.time < a.time ? b : a), resources[0]);
}

// Only the reason is announced, or a screen reader would read the age out every second.
function staleWarning(resource) {
  const age = duration(Math.max(1000 * Math.round(resource.age / 1000), 1000));

  return h("p.stale-warning",
    h("strong", `These figures are ${age} old. `),
    h("span", { role: "alert" },
      resource.error ? explain(resource.error) : "The server is slow to answer."),
    " This page keeps trying.");
}

/** Call this last, when the content has loaded its resources. */
export function frame({ who, navigation, title, subtitle, actions, content }) {
  const loaded = wantedResources().filter((resource) => resource.data !== null);
  const stale = oldest(loaded.filter((resource) => resource.isStale));
  const updated = loaded.length > 0 && Math.max(...loaded.map((resource) => resource.time));

  return h("div.frame",
    button("Skip to the content", () => document.querySelector("h1").focus(), { class: "skip" }),
    h("header.top", brand, navigation,
      h("div.who", h("span", who), button("Sign out", signOut, { class: "small" }))),
    h("main", { tabindex: -1, class: stale && "stale" },
      h("header.heading",
        h("div", h("h1", { tabindex: -1 }, title), subtitle && h("p.note", subtitle)),
        h("div.buttons", actions)),
      stale && staleWarning(stale),
      h("div.content", content),
      h("footer",
        updated && `Updated at ${clockTime(stale?.time ?? updated)}`,
        button("Refresh", refreshAll, { class: "small" }))));
}
