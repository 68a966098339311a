// A customer's batches, with their progress.

import { encodePath, link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { NONE, count, moment, number } from "../lib/format.js";
import { LIVE, load } from "../lib/resources.js";
import { choices, chosen, selectFilter } from "../ui/fields.js";
import { badge, card, meter, whenLoaded } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { jobActions } from "./job_actions.js";

const PAGE = 25;
const STATUSES = [["", "All"], ["running", "Running"], ["ready", "Ready"], ["failed", "Stopped"]];

const locations = (account) => account.jobs.map((prefix) => [prefix, prefix]);

// The address can choose only among the locations that the gate has named.
function jobsUrl(account) {
  return (path, query) => chosen("at", locations(account)) + encodePath(path, query);
}

function state({ status, waiting, stopped }) {
  if (status === "running") {
    return waiting ? badge("Waiting", "warn") : badge("Running", "active");
  }
  if (status === "ready") {
    return badge("Ready", "good");
  }
  return stopped?.code === "CANCELLED" ? badge("Cancelled") : badge("Stopped", "bad");
}

function progress({ status, inputs, done, records, errors, waiting, stopped }) {
  const reason = status === "running" ? waiting : stopped?.code !== "CANCELLED" && stopped;

  return [
    meter("Inputs done", done, inputs),
    h("p.note", `${number(done)} of ${count(inputs, "input")}: ${count(records, "record")}`
      + (errors ? `, ${count(errors, "error")}` : "")),
    reason && h("p.note", reason.message),
  ];
}

function batchesTable(account, jobs) {
  const hasHistory = account.plan?.data?.history;
  const cost = (job) => (hasHistory && job.cost > 0
    ? h("a", { href: link([...account.base, "requests", job.snapshot_id]) }, number(job.cost))
    : number(job.cost));

  return table(jobs, {
    key: (job) => job.snapshot_id,
    none: "There are no such jobs.",
    columns: [
      ["Job", (job) => [
        h("span.code", job.snapshot_id), h("p.note", `${job.dataset_id}, ${moment(job.created)}`),
      ]],
      ["State", state],
      ["Progress", progress, "wide"],
      ["Credits", cost, "number"],
      account.jobs.length > 0 && ["Actions", (job) => jobActions(jobsUrl(account), job), "actions"],
    ],
  });
}

// The scraper runs these itself, and only its own API knows how far they are.
function backendJobs(active) {
  const jobs = active.filter((job) => job.type === "backend");

  return jobs.length > 0 && card("Running in the scraper", {}, table(jobs, {
    columns: [
      ["Job", (job) => h("span.code", job.id ?? NONE), "wide"],
      ["Started", (job) => moment(job.created)],
      ["Slots", (job) => number(job.slots), "number"],
      ["Credits reserved", (job) => number(job.reserved), "number"],
    ],
  }));
}

/** Cards for the jobs that the usage lists. */
export function runningJobs(account, { running, active = [] }) {
  const batches = active.filter((job) => job.type === "batch");

  return [
    batches.length > 0 && card("Running batches", {
      note: running > active.length && `These are the newest of ${count(running, "running job")}.`,
      aside: account.jobs.length > 0 && h("a", { href: link(["jobs"]) }, "All jobs"),
    }, batchesTable(account, batches)),
    backendJobs(active),
  ];
}

const entryOf = (job, list) => list.find((one) => one.snapshot_id === job.snapshot_id);

// Whether the usage knows of a batch that has begun or ended since the list was read.
function isOutdated({ snapshots, next }, { running, active = [] }, listsNewJobs) {
  const hasChanged = (job) => (entryOf(job, active)
    ? entryOf(job, active).status !== job.status
    : job.status === "running" && running <= active.length);
  const isNew = (job) => job.type === "batch" && job.status === "running"
    && !entryOf(job, snapshots) && (!next || job.created > snapshots[0]?.created);

  return snapshots.some(hasChanged) || (listsNewJobs && active.some(isNew));
}

// The routes for batches count toward the key's own rate, which its scrapes need.  So the progress
// comes from the usage, and the list is read again only when it disagrees with that.
export function jobsView(account, { cursor }) {
  const usage = load(account.usageUrl, { every: LIVE });
  const { running, active = [] } = usage.data.jobs;
  const status = chosen("status", STATUSES);
  const url = jobsUrl(account)(["snapshots"], { status, cursor, limit: PAGE });
  const page = load(url);
  const listsNewJobs = !cursor && ["", "running"].includes(status);

  if (page.data && !usage.isStale && isOutdated(page.data, usage.data.jobs, listsNewJobs)) {
    load(url, { every: 2 * LIVE });
  }

  const latest = (job) => (usage.time > page.time && entryOf(job, active)) || job;

  return [
    h("div.toolbar",
      choices("State", "status", STATUSES),
      account.jobs.length > 1 && selectFilter("Location", "at", locations(account))),
    card("Batches", {
      note: running > active.length
        && `The progress of the newest ${active.length} is live. Use Refresh for the others.`,
    }, whenLoaded(page, ({ snapshots, next }) => [
      batchesTable(account, snapshots.map(latest)), pager(next),
    ])),
    backendJobs(active),
  ];
}
