// Requests and credits by day: a chart, its figures, and their download.

import { link, linkHere } from "../lib/address.js";
import { call, download } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { addDays, bytes, day, number, percent, shortDay } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { barChart } from "../ui/chart.js";
import { choices, chosen, inputFilter } from "../ui/fields.js";
import { act } from "../ui/notices.js";
import { button, card, empty, tile, whenLoaded } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { OUTCOMES } from "./outcomes.js";

const EVERY = 60000;
const MOST_PAGES = 20;
const MOST_BARS = 400;
const MOST_SERIES = 6;
const MOST_NAMES = 100;

const MEASURES = [["credits", "Credits"], ["requests", "Requests"]];
const SPLITS = [["", "Total"], ["key", "Key"], ["outcome", "Outcome"], ["domain", "Domain"]];

// Gives the first page with the rows of all pages.  "next" is set if there were too many.
async function readPages(url) {
  const history = await call(url);

  for (let pages = 1; history.next && pages < MOST_PAGES; pages++) {
    const page = await call(`${url}&cursor=${encodeURIComponent(history.next)}`);

    history.rows.push(...page.rows);
    history.next = page.next;
  }
  return history;
}

function add(sum, row) {
  return {
    requests: sum.requests + row.requests,
    credits: sum.credits + row.credits,
    bytes: sum.bytes + row.bytes,
  };
}

const ZERO = { requests: 0, credits: 0, bytes: 0 };

// Gives { name, requests, credits, bytes } for each value of the field.
function sumsBy(field, rows) {
  const sums = new Map();

  rows.forEach((row) => sums.set(row[field], add(sums.get(row[field]) ?? ZERO, row)));
  return [...sums].map(([name, sum]) => ({ name, ...sum }));
}

// The largest names have a series each, and the others share the last one.
function seriesOf(by, names) {
  const own = names.filter(({ name }) => name !== null).slice(0, MOST_SERIES);
  const series = own.map(({ name }, index) => ({
    id: name, name, colour: `series-${index + 1}`, ...by === "outcome" && OUTCOMES.get(name),
  }));

  return own.length < names.length ? [...series, { name: "All others", colour: "other" }] : series;
}

function chart({ from, to, rows }, { by, measure }, names) {
  const title = new Map(MEASURES).get(measure);
  const series = by ? seriesOf(by, names) : [{ name: title, colour: "series-1" }];
  const bars = new Map();
  const start = [from, addDays(to, 1 - MOST_BARS)].sort()[1];

  for (let one = start; one <= to && bars.size < MOST_BARS; one = addDays(one, 1)) {
    bars.set(one, { label: shortDay(one), title: day(one), values: series.map(() => 0) });
  }

  for (const row of rows.filter((candidate) => bars.has(candidate.day))) {
    const index = series.findIndex(({ id }) => id === row[by]);

    bars.get(row.day).values[index < 0 ? series.length - 1 : index] += row[measure];
  }
  return barChart(`${title} by day`, series, [...bars.values()]);
}

function figures(account, { from, to, rows }, { by, measure }, names) {
  const total = rows.reduce(add, ZERO)[measure];
  const requestsOf = (query, text) =>
    h("a", { href: link([...account.base, "requests"], query) }, text);

  function nameOf({ name }) {
    if (!by) {
      return requestsOf({ from: name, to: name }, day(name));
    }
    if (name === null) {
      return "All others";
    }

    const text = (by === "outcome" && OUTCOMES.get(name)?.name) || name;

    // A refund is no request of its own.
    return by === "outcome" && name === "refunded"
      ? text
      : requestsOf({ from, to, [by]: name }, text);
  }

  return card(`By ${by || "day"}`, {
    note: by && names.length > MOST_NAMES && `The ${MOST_NAMES} largest. The download has all.`,
  }, table(by ? names.slice(0, MOST_NAMES) : sumsBy("day", rows).reverse(), {
    key: ({ name }) => JSON.stringify(name),
    columns: [
      [by ? new Map(SPLITS).get(by) : "Day", nameOf, "wide"],
      ["Requests", (sum) => number(sum.requests), "number"],
      ["Credits", (sum) => number(sum.credits), "number"],
      ["Data", (sum) => bytes(sum.bytes), "number"],
      [`Share of ${measure}`, (sum) => percent(sum[measure], total), "number"],
    ],
  }));
}

function results(account, history, view) {
  if (history.next) {
    return empty("These days have too many rows to draw. Choose fewer days, or download them.");
  }
  if (history.rows.length === 0) {
    return empty("There were no scrapes on these days.");
  }

  const total = history.rows.reduce(add, ZERO);
  const names = view.by
    && sumsBy(view.by, history.rows).sort((a, b) => b[view.measure] - a[view.measure]);

  return [
    h("div.tiles",
      tile("Requests", number(total.requests), { note: "Refused ones are not counted" }),
      tile("Credits", number(total.credits), { note: "Charged, less refunds" }),
      tile("Data", bytes(total.bytes), { note: "In the answers' bodies" })),
    card(`${new Map(MEASURES).get(view.measure)} by day`, {
      note: `${day(history.from)} to ${day(history.to)}, in UTC`,
      aside: choices("Figure", "show", MEASURES),
    }, chart(history, view, names)),
    figures(account, history, view, names),
  ];
}

// Without "from", the gate begins with the billing period that has "to".
function periodLinks(history, { from, to }) {
  return h("div.buttons",
    history && h("a.button", { href: linkHere({ from: null, to: addDays(history.from, -1) }) },
      "Previous period"),
    (from || to) && h("a.button", { href: linkHere({ from: null, to: null }) }, "This period"));
}

export function historyView(account, { from, to }) {
  const splits = account.plan.data.key?.restricted ? SPLITS.slice(0, 2) : SPLITS;
  const view = { by: chosen("by", splits), measure: chosen("show", MEASURES) };
  const url = (format) => account.url(["history"], { from, to, by: view.by, format });
  const history = load(url("json"), { every: EVERY, read: readPages });
  const name = ["usage", view.by, history.data?.from, history.data?.to].filter(Boolean).join("_");
  const days = { type: "date", min: "2000-01-01", max: "9999-12-31" };

  return [
    h("div.toolbar",
      inputFilter("From", "from", { ...days, value: from ?? history.data?.from }),
      inputFilter("To", "to", { ...days, value: to ?? history.data?.to }),
      periodLinks(history.data, { from, to }),
      h("div.field.push", h("span", "Split by"), choices("Split by", "by", splits)),
      button("Download CSV", () => act(() => download(url("csv"), `${name}.csv`), "Downloaded."))),
    whenLoaded(history, (data) => results(account, data, view)),
  ];
}
