// The latest requests of an account, and the search for one by its id.

import { go, link, linkHere } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { NONE, day, duration, exactMoment, number } from "../lib/format.js";
import { load, refreshAll } from "../lib/resources.js";
import { chosen, input, selectFilter } from "../ui/fields.js";
import { card, whenLoaded } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { OUTCOMES, outcomeBadge } from "./outcomes.js";

const PAGE = 50;

// A refund is no request of its own.
const OUTCOME_OPTIONS = [
  ["", "Any"],
  ...[...OUTCOMES].filter(([id]) => id !== "refunded").map(([id, { name }]) => [id, name]),
];

// Links from other views set these.  Each has its name, and how its value is written.
const FILTERS = {
  from: ["From", day], to: ["To", day], key: ["Key", String], domain: ["Domain", String],
  job: ["Job", String],
};

export function requestSearch(account, id) {
  function submit(event) {
    // People paste the whole header line too.
    const wanted = event.target.elements.request.value.replace(/^\s*x-request-id:/i, "").trim();

    event.preventDefault();
    go(link([...account.base, "requests", wanted]));

    // It may have ended since it was last looked for.
    if (wanted === id) {
      refreshAll();
    }
  }

  return h("form.search", { role: "search", onsubmit: submit },
    input("Request or job id", {
      name: "request", type: "search", required: true, value: id ?? "",
      placeholder: "From the header X-Request-Id",
    }),
    h("button", "Find"));
}

function activeFilters(query) {
  return Object.entries(FILTERS).map(([name, [label, write]]) => query[name] && h("a.chip", {
    href: linkHere({ [name]: null }), title: "Remove this filter",
  }, `${label}: ${write(query[name])}`));
}

function requestsTable(account, { requests, next }) {
  const idOf = ({ id }) =>
    h("a.code", { href: link([...account.base, "requests", id]), title: id }, id.slice(0, 12));

  return [
    table(requests, {
      key: (request) => request.id,
      none: next ? "None on this page. The next one may have some." : "No request matches.",
      columns: [
        ["Request", idOf],
        ["Time", (request) => exactMoment(request.time)],
        ["Target", (request) => request.target ?? NONE, "wide"],
        ["Key", (request) => request.key_id ?? NONE],
        ["Outcome", (request) => outcomeBadge(request.outcome)],
        ["Took", (request) => duration(1000 * request.seconds), "number"],
        ["Credits", (request) => number(request.cost), "number"],
      ],
    }),
    pager(next),
  ];
}

export function requestsView(account, query) {
  const filters = Object.fromEntries(Object.keys(FILTERS).map((name) => [name, query[name]]));
  const page = load(account.url(["requests"], {
    ...filters, outcome: chosen("outcome", OUTCOME_OPTIONS), cursor: query.cursor, limit: PAGE,
  }));

  return [
    h("div.toolbar", requestSearch(account), selectFilter("Outcome", "outcome", OUTCOME_OPTIONS)),
    card("Latest requests", {
      note: "Only the latest are kept. Those that the gate refused are free, and are not listed.",
      aside: h("div.buttons", activeFilters(query)),
    }, whenLoaded(page, (data) => requestsTable(account, data))),
  ];
}
