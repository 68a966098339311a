// The busiest target sites, who scrapes them, and their limits.

import { link } from "../lib/address.js";
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NONE, clockTime, number, rates } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { ask } from "../ui/dialog.js";
import { WHOLE_NUMBER, choices, chosen, input, inputFilter } from "../ui/fields.js";
import { badge, card, empty, rowButton, whenLoaded } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { BASE, adminUrl } from "./admin.js";
import { workspaceLink } from "./workspaces.js";

const EVERY = 5000;
const PAGE = 25;
const LISTS = [["", "Busiest"], ["true", "With a limit set here"]];

const siteUrl = (domain) => adminUrl(["targets", domain]);
const nameOf = (domain) => (domain === "*" ? "all other sites" : domain);

// The gate takes a whole limit at a time, so the fields that are not changed are sent again.
function setLimit({ domain, set }, changes) {
  const fields = Object.entries({ ...set, ...changes }).filter(([, value]) => value !== null);

  return fields.length > 0
    ? call(siteUrl(domain), { method: "PUT", body: Object.fromEntries(fields) })
    : set && call(siteUrl(domain), { method: "DELETE" });
}

function pace(site) {
  ask({
    title: `Pace ${nameOf(site.domain)}`,
    text: "This holds for all workspaces together, on every node within a second. Where a field is "
      + "empty, the configuration's limit applies.",
    fields: [
      input("Rate", {
        name: "rate", value: site.set?.rate, placeholder: site.limit.rate,
        hint: "An even pace, such as 2/1s or 30/1m",
      }),
      input("Scrapes at a time", {
        name: "concurrency", ...WHOLE_NUMBER,
        value: site.set?.concurrency, placeholder: site.limit.concurrency,
      }),
    ],
    confirm: "Set the pace",
    async run({ rate, concurrency }) {
      await setLimit(site, {
        rate: rate.replaceAll(" ", "") || null,
        concurrency: concurrency ? Number(concurrency) : null,
      });
      return `The pace of ${nameOf(site.domain)} is set.`;
    },
  });
}

function deny(site) {
  ask({
    title: `Deny ${nameOf(site.domain)}?`,
    text: "No workspace may then scrape it, or a host under it that has no limit of its own. "
      + "Running batches record its pages as errors.",
    confirm: "Deny the site",
    isDangerous: true,
    async run() {
      await setLimit(site, { deny: true });
      return `Scrapes of ${nameOf(site.domain)} are denied.`;
    },
  });
}

function lift({ domain }) {
  ask({
    title: `Lift the limit of ${nameOf(domain)}?`,
    text: "The pace or the denial that was set here ends, and the configuration's limit applies.",
    confirm: "Lift the limit",
    async run() {
      await call(siteUrl(domain), { method: "DELETE" });
      return `The limit of ${nameOf(domain)} is lifted.`;
    },
  });
}

function limitOf({ limit, backoff_until: until }) {
  const parts = [
    limit.rate && rates([limit.rate]),
    limit.concurrency && `${number(limit.concurrency)} at a time`,
  ];

  return [
    limit.deny ? badge("Denied", "bad") : parts.filter(Boolean).join(", ") || "None",
    until && h("p", badge(`Backing off until ${clockTime(until)}`, "warn")),
  ];
}

function scrapers({ workspaces }) {
  return workspaces.length === 0 ? NONE : h("ul.inline", workspaces.map(({ id, requests }) =>
    h("li", { key: id }, workspaceLink(id), " ", h("span.note", number(requests)))));
}

function actions(site) {
  return [
    !site.limit.deny && rowButton("Pace", site.domain, () => pace(site)),
    !site.limit.deny && rowButton("Deny", site.domain, () => deny(site)),
    site.set && rowButton("Lift", site.domain, () => lift(site)),
  ];
}

function sitesTable(sites, none = "No site has been scraped lately.") {
  const trouble = ({ blocked, failed }) => [
    blocked > 0 && h("p.note", `${number(blocked)} blocked`),
    failed > 0 && h("p.note", `${number(failed)} failed`),
  ];

  return table(sites, {
    key: (site) => site.domain,
    none,
    columns: [
      ["Site", (site) => h("strong", site.domain)],
      ["Requests", (site) => [number(site.requests), trouble(site)], "number"],
      ["In flight", (site) => [
        number(site.in_flight), site.waiting > 0 && h("p.note", `${number(site.waiting)} waiting`),
      ], "number"],
      ["Scraped by", scrapers, "wide"],
      ["Limit", limitOf],
      ["Actions", actions, "actions"],
    ],
  });
}

const since = (sites) => sites?.length > 0 && `Counted since ${clockTime(sites[0].since)}`;

/** A card with the first few. */
export function busiestSites(limit) {
  const page = load(adminUrl(["targets"], { limit }), { every: EVERY });

  return card("Busiest sites", {
    note: since(page.data?.targets),
    aside: h("a", { href: link([...BASE, "sites"]) }, "More"),
  }, whenLoaded(page, ({ targets }) => sitesTable(targets)));
}

// People paste whole URLs.
function hostIn(text) {
  return text.replace(/^[a-z]+:\/\//i, "").replace(/[/?#].*/s, "").replace(/:\d+$/, "");
}

function oneSite(host) {
  const site = load(siteUrl(host), { every: EVERY });

  return card("The site of that host", { note: since(site.data && [site.data]) },
    whenLoaded(site, (data) => sitesTable([data])));
}

function manySites(cursor) {
  const set = chosen("set", LISTS);
  const page = load(adminUrl(["targets"], { set, cursor, limit: PAGE }), { every: EVERY });

  return card(new Map(LISTS).get(set), { note: since(page.data?.targets) },
    whenLoaded(page, ({ targets, next }) => [
      sitesTable(targets, set ? "No limit has been set here." : undefined), pager(next),
    ]));
}

export function sitesView(status, query) {
  const host = hostIn(query.host?.trim() ?? "");

  if (!status.data.features.targets) {
    return empty("The gate counts sites only if its configuration has scrapegate_target_limit.");
  }

  return [
    h("div.toolbar",
      h("div.search", { role: "search" },
        inputFilter("Find any site", "host", { placeholder: "example.com" })),
      !host && choices("List", "set", LISTS)),
    host ? oneSite(host) : manySites(query.cursor),
  ];
}
