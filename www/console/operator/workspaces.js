// Lists of workspaces.  The gate searches and sorts them, so the page holds only what it shows.

import { labelOf } from "../account/causes.js";
import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { choices, chosen, inputFilter } from "../ui/fields.js";
import { badge, card, whenLoaded } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { BASE, adminUrl } from "./admin.js";

const EVERY = 5000;
const SEARCH_EVERY = 30000;
const PAGE = 25;

const SORTS = [
  ["trouble", "In trouble"], ["requests", "Most requests"], ["credits", "Most credits"],
  ["id", "All"],
];
const SPANS = [["minutes", "Last 5 minutes"], ["day", "Today"]];

export function workspaceLink(id) {
  return h("a", { href: link([...BASE, "workspaces", id]) }, id);
}

function state({ limits, suspended, expired, diagnosis }) {
  if (limits === null) {
    return badge("Its plan is gone", "bad");
  }

  const code = (suspended && "suspended") || (expired && "expired") || diagnosis;
  const { tone, title } = labelOf(code);

  return badge(title, tone);
}

const COLUMNS = {
  id: ["Workspace", (row) => workspaceLink(row.id), "wide"],
  plan: ["Plan", (row) => row.plan],
  state: ["State", state],
  requests: ["Requests", (row) => number(row.requests), "number"],
  troubled: ["Held back", (row) => number(row.troubled), "number"],
  credits: ["Credits", (row) => number(row.credits), "number"],
};

function noneFor(sort) {
  return {
    trouble: "No workspace is in trouble",
    requests: "No workspace has been active",
    credits: "No workspace has been charged credits",
    id: "There is no workspace",
  }[sort];
}

/** A card with the first few of the last five minutes. */
export function topWorkspaces(sort, limit) {
  const page = load(adminUrl(["activity"], { sort, limit }), { every: EVERY });
  const columns = sort === "trouble"
    ? [COLUMNS.id, COLUMNS.state, COLUMNS.troubled]
    : [COLUMNS.id, COLUMNS.requests, COLUMNS.credits];

  return card(new Map(SORTS).get(sort), {
    aside: h("a", { href: link([...BASE, "workspaces"], { sort }) }, "More"),
  }, whenLoaded(page, ({ workspaces }) =>
    table(workspaces, { key: (row) => row.id, none: `${noneFor(sort)}.`, columns })));
}

export function workspacesView(_, query) {
  const search = query.search?.trim();

  // Whoever types an id wants to find it even if it is idle, unless they have chosen an order.
  const sorts = search && !query.sort ? [SORTS.at(-1)] : SORTS;
  const sort = chosen("sort", sorts);
  const page = load(adminUrl(["activity"], {
    sort, search, over: chosen("over", SPANS), cursor: query.cursor, limit: PAGE,
  }), { every: search ? SEARCH_EVERY : EVERY });
  const none = search
    ? [`${noneFor(sort)} with “${search}” in its id. `, sort !== "id"
      && h("a", { href: link([...BASE, "workspaces"], { search }) }, "Search all workspaces")]
    : `${noneFor(sort)}.`;

  return [
    h("div.toolbar",
      h("div.search", { role: "search" },
        inputFilter("Search", "search", { placeholder: "Part of an id", maxlength: 64 })),
      choices("Order", "sort", SORTS, sort),
      choices("Time", "over", SPANS)),
    card(new Map(SORTS).get(sort), {
      note: page.data && `Out of ${count(page.data.total, "workspace")}`,
    }, whenLoaded(page, ({ workspaces, next }) => [
      table(workspaces, {
        key: (row) => row.id,
        none: next ? "None on this page. The next one may have some." : none,
        columns: Object.values(COLUMNS),
      }),
      pager(next),
    ])),
  ];
}
