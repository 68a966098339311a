// What holds an account back now, and its figures of the last five minutes.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clockMinute, count, day, duration, moment, number, percent } from "../lib/format.js";
import { LIVE, load } from "../lib/resources.js";
import { barChart } from "../ui/chart.js";
import { act } from "../ui/notices.js";
import { card, meter, rowButton, tile, verdict, whenLoaded } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { explainCauses } from "./causes.js";
import { runningJobs } from "./jobs.js";

const SERIES = [
  { name: "Succeeded", colour: "series-1" },
  { name: "Refused", colour: "warn" },
  { name: "Failed", colour: "bad" },
  { name: "Given up", colour: "other" },
];

function causeList(title, causes) {
  return causes.length > 0 && h("div.causes", h("h3", title), h("ul", causes.map((cause) =>
    h("li", { key: cause.title },
      h("strong", `${cause.title}. `), cause.happened, cause.ongoing && ` ${cause.advice}`))));
}

function status({ isOperator }, usage) {
  const causes = explainCauses(usage, isOperator);
  const [worst, ...others] = causes.filter((cause) => cause.ongoing);
  const earlier = causeList("Earlier in these five minutes", causes.filter((one) => !one.ongoing));

  if (worst) {
    return verdict(worst.tone, worst.title,
      h("p", worst.happened), h("p.advice", worst.advice), causeList("Also", others), earlier);
  }
  if (usage.diagnosis === "idle") {
    return verdict("", "No recent requests", h("p", "None has come in the last five minutes."));
  }
  if (earlier) {
    return verdict("", "No trouble in the last minute", earlier);
  }

  return verdict("good", `Nothing is holding ${isOperator ? "this workspace" : "you"} back`,
    h("p", usage.latency_ms.mean === null
      ? "The first scrapes are still running."
      : `The wait is the scrapes' own time: ${duration(usage.latency_ms.mean)} on average.`));
}

function creditsTile(label, { limit, remaining, overage, overage_limit: most, resets_at: resets }) {
  const tone = remaining === 0 ? "bad" : 5 * remaining <= limit ? "warn" : "";

  return tile(label, number(remaining), {
    unit: `of ${number(limit)}`,
    bar: meter(label, remaining, limit, tone),
    note: [
      most && `${number(overage)} of ${number(most)} overage used`,
      resets && `Resets on ${day(resets)}`,
    ].filter(Boolean).join(". "),
  });
}

function tiles({ requests, concurrency, sizing, latency_ms: latency, credits, key_credits: own }) {
  const slotNotes = [
    concurrency.batches > 0 && `${number(concurrency.batches)} held by jobs`,
    concurrency.waiting > 0 && `${count(concurrency.waiting, "request")} waiting`,
  ];

  return h("div.tiles",
    tile("Requests", number(requests.total), {
      unit: "in 5 min",
      note: requests.total > 0
        && `${number(requests.ok)} succeeded (${percent(requests.ok, requests.total)})`,
    }),
    tile("Slots in use", number(concurrency.in_use), {
      unit: `of ${number(concurrency.limit)}`,
      bar: meter("Slots in use", concurrency.in_use, concurrency.limit),
      note: slotNotes.filter(Boolean).join(", "),
    }),
    tile("Slots needed", number(sizing.slots_needed_at_p95), {
      tone: sizing.slots_needed_at_p95 > concurrency.limit && "warn",
      note: "For no request to wait at this load",
    }),
    tile("Time per scrape", duration(latency.mean), {
      note: latency.mean !== null && `95% take up to ${duration(latency.p95)}`
        + (latency.queue_p95 ? `, after waiting up to ${duration(latency.queue_p95)}` : ""),
    }),
    credits ? creditsTile("Credits left", credits) : tile("Credits left", "Unmetered", {}),
    own && creditsTile("Credits of this key", own));
}

function minutesChart(minutes) {
  const bars = minutes.map(({ time, total, ok, refused, failed }) => ({
    label: clockMinute(time),
    title: clockMinute(time),
    values: [ok, refused, failed, Math.max(total - ok - refused - failed, 0)],
  }));

  return card("Requests by minute", { note: "Each is counted when it ends." },
    barChart("Requests by minute", SERIES, bars));
}

function pausedSites(account, pauses) {
  const end = ({ host }) => rowButton("End pause", host, () => act(
    () => call(account.url(["pauses", host]), { method: "DELETE" }),
    `${host} is no longer paused.`,
  ));

  return card("Paused sites", { note: "Too many of their answers were over the size limit." },
    table(pauses, {
      key: (pause) => pause.host,
      columns: [
        ["Host", (pause) => pause.host, "wide"],
        ["Paused until", (pause) => moment(pause.until)],
        account.isOperator && ["Actions", end, "actions"],
      ],
    }));
}

export function overview(account) {
  const resource = load(account.usageUrl, { every: LIVE });

  return whenLoaded(resource, (usage) => [
    resource.isStale ? verdict("", "The present state is not known") : status(account, usage),
    tiles(usage),
    runningJobs(account, usage.jobs),
    usage.paused_domains.length > 0 && pausedSites(account, usage.paused_domains),
    usage.minutes && minutesChart(usage.minutes),
  ]);
}
