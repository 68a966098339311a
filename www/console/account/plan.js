// An account's plan: its limits, its balance, what each route costs, and what has changed.

import { h } from "../lib/dom.js";
import { NONE, bytes, count, day, list, moment, number, rates } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { card, facts, whenLoaded } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { rightsOf } from "./keys.js";
import { basePrice, chargeCondition, priceRules } from "./prices.js";

const EVERY = 30000;

function limits(usage, key) {
  const { storage, jobs } = usage;
  const rights = key ? rightsOf({ ...key, rate: null }) : [];

  return card(`Plan: ${usage.plan}`, {
    note: usage.next_plan && `It changes to ${usage.next_plan} on ${day(usage.next_plan_at)}.`,
  }, facts([
    ["Scrapes at a time", count(usage.concurrency.limit, "slot")],
    [key ? "Requests of this key" : "Requests of each key", rates(usage.rate)],
    usage.workspace_rate && ["Requests of all keys", rates(usage.workspace_rate)],
    ["Credits a month", usage.credits ? number(usage.credits.monthly) : "Unmetered"],
    ["Inputs in a batch", number(usage.max_batch_size)],
    ["Running jobs", `${number(jobs.running)} of ${number(jobs.limit)}`],
    storage && ["Storage for results",
      `${bytes(storage.used)} ${storage.limit === null ? "used" : `of ${bytes(storage.limit)}`}`],
    usage.expires && [usage.expired ? "Ended" : "Ends", moment(usage.expires)],
    rights.length > 0 && [`Rights of the key ${key.id}`, rights],
  ]));
}

function balance(credits) {
  return card("Credits in this period", {
    note: `${day(credits.period_start)} until ${day(credits.resets_at)}, in UTC. What is left of `
      + "a top-up carries over; monthly credits do not.",
  }, facts([
    ["From the plan", number(credits.covered ?? credits.monthly)],
    ["From top-ups", number(credits.added)],
    ["Used", number(credits.used)],
    ["Reserved for running scrapes", number(credits.reserved)],
    ["Left", h("strong", number(credits.remaining))],
    credits.overage_limit > 0
      && ["Overage used", `${number(credits.overage)} of ${number(credits.overage_limit)}`],
  ]));
}

function prices(routes) {
  const name = ({ route, paths, match, direct, server, scope, datasets }) => [
    direct && (paths.length > 0 ? paths : [route]).map((path) =>
      h("p.code", path, match === "prefix" && "…")),
    server && h("p.note", `On ${server}`),
    scope && h("p.note", `Needs the scope ${scope}`),
    datasets.length > 0 && h("p.note", `For batches of the dataset ${list(datasets)}`),
  ];

  return card("What each route costs", {
    note: "A request that the gate refuses is free. One that you hang up on after the scraper has "
      + "it is charged, and so is an answer that is cut for its size or its time.",
  }, table(routes, {
    none: "This server has no route that scrapes.",
    columns: [
      ["Route", name],
      ["Price", (route) => [basePrice(route), h("p.note", priceRules(route).join(" "))], "wide"],
      ["Charged if", chargeCondition],
    ],
  }));
}

function changes(account, cursor) {
  const page = load(account.url(["changes"], { cursor, limit: 20 }));
  const what = ({ type, from, to }) => ({
    top_up: "Top-up",
    correction: "Correction",
    plan: from === to ? "Monthly credits changed" : `Plan changed from ${from} to ${to}`,
  }[type] ?? type);
  const amount = ({ credits }) => (credits ? `${credits > 0 ? "+" : ""}${number(credits)}` : NONE);

  return card("Top-ups and changes", {}, whenLoaded(page, (data) => [
    table(data.changes, {
      none: "There have been none.",
      columns: [
        ["Time", (change) => moment(change.time)],
        ["Change", what, "wide"],
        ["Credits", amount, "number"],
      ],
    }),
    pager(data.next),
  ]));
}

export function planView(account, { cursor }) {
  const plan = account.plan?.data;

  return whenLoaded(load(account.usageUrl, { every: EVERY }), (usage) => [
    limits(usage, plan?.key),
    usage.credits && balance(usage.credits),
    account.plan && whenLoaded(account.plan, ({ routes }) => prices(routes)),
    plan?.history && !plan.key?.restricted && changes(account, cursor),
  ]);
}
