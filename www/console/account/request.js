// One request or job, and why it cost what it did.

import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { NONE, bytes, count, duration, exactMoment, number } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { card, empty, facts, verdict, whenLoaded } from "../ui/parts.js";
import { outcomeBadge } from "./outcomes.js";
import { basePrice, chargeCondition, priceRules } from "./prices.js";
import { requestSearch } from "./requests.js";

const NOTES = new Map(Object.entries({
  job: "It started a job of the scraper. That job's charge is added here when it ends.",
  broken_off: "The service broke the answer off, so it is free.",
  timed_out: "Its deadline passed after the answer had begun, and the answer was broken off. It "
    + "costs what a whole one does.",
  cached: "It was answered from the cache, which may have a price of its own.",
  repeat: "It repeated a request with the same Idempotency-Key that had been paid for, so it is "
    + "free.",
  session: "It was charged for its time. The first period is priced as any answer is, and each "
    + "later one was charged when it began.",
}));

function whyCut({ cost }) {
  return `The answer was over the size limit, and was cut. ${cost > 0
    ? "The scraper had done its work by then, so it costs what a whole one does."
    : "It is free."}`;
}

function byOutcome({ outcome, status, cost, refunded, job }, route) {
  const isCharged = cost + refunded > 0;
  const rule = route ? ` This route charges if ${chargeCondition(route)}.` : "";

  if (job && status >= 400 && !isCharged) {
    return `It got status ${status}. In a batch, every status of 400 or more is free.`;
  }
  if (isCharged && (outcome === "blocked" || outcome === "failed")) {
    return "Some of its targets failed or refused it. Only those that succeeded were charged.";
  }

  switch (outcome) {
    case "ok":
      return isCharged
        ? `The scrape got an answer that counts as a result, so it was charged.${rule}`
        : "The scrape succeeded, and nothing was charged for it.";
    case "blocked":
      return "The target site refused the scrape. Only results are paid for, so it is free.";
    case "failed":
      return `The scrape failed${status >= 400 ? ` with status ${status}` : ""}, so it is free.`
        + rule;
    case "abandoned":
      return isCharged
        ? "The client hung up after the scraper had begun its work, so it was charged."
        : "The client hung up before the answer, and nothing was charged.";
    default:
      return "Its details were lost in a fault of the service.";
  }
}

function requestReasons(request, route) {
  const isPriced = request.cost + request.refunded > 0;

  return [
    request.note === "truncated"
      ? whyCut(request)
      : NOTES.get(request.note) ?? byOutcome(request, route),
    isPriced && route
      && [`Today's price of this route: ${basePrice(route)}.`, ...priceRules(route)].join(" "),
  ];
}

function jobReasons({ requests, ok, blocked, failed }, route) {
  if (route?.job) {
    return ["This is a job of the scraper, which is charged when it ends: by what the scraper "
      + "reports of it, or else all that was reserved."];
  }
  return [
    `The job made ${count(requests, "request")}: ${number(ok)} succeeded, `
      + `${number(blocked)} blocked and ${number(failed)} failed.`,
    route && "Only records are paid for, and each of them once.",
  ];
}

// The history has the request's own path, and the gate knows which route that belongs to.  A batch
// may have used a route of another server under the same path.
function routeOf(account, { route: path, job }) {
  const routes = (path && load(account.url(["plan"], { route: path })).data?.routes) || [];

  return (job && routes.find(({ datasets }) => datasets.length > 0)) || routes[0];
}

function explanation(account, charge) {
  const isJob = charge.type === "job";
  const route = routeOf(account, charge);
  const reasons = [
    ...isJob ? jobReasons(charge, route) : requestReasons(charge, route),
    charge.refunded > 0 && `Of ${number(charge.cost + charge.refunded)} that it was charged, `
      + `${number(charge.refunded)} came back as a refund.`,
  ];
  const requests = (rest, query, text) =>
    h("a.code", { href: link([...account.base, "requests", ...rest], query) }, text);

  return [
    verdict("", `This ${isJob ? "job has" : "request"} cost ${count(charge.cost, "credit")}`,
      reasons.map((reason) => reason && h("p", reason))),
    card("Details", {
      aside: isJob && h("a", { href: link([...account.base, "requests"], { job: charge.id }) },
        "Its requests"),
    }, facts([
      ["Id", h("span.code", charge.id)],
      [isJob ? "Last charge" : "Time", exactMoment(charge.time)],
      ["Key", charge.key_id ?? NONE],
      ["Route", charge.route ?? NONE],
      ["Data", bytes(charge.bytes)],
      ...isJob ? [] : [
        ["Target", charge.target ?? NONE],
        ["Outcome", outcomeBadge(charge.outcome)],
        ["Status", String(charge.status ?? NONE)],
        ["Took", duration(1000 * charge.seconds)],
        charge.job && ["Job", requests([charge.job], {}, charge.job)],
      ],
    ])),
  ];
}

export function requestView(account, _, id) {
  const charge = load(account.url(["requests", id]));

  return [
    h("div.toolbar", requestSearch(account, id),
      h("a.button", { href: link([...account.base, "requests"]) }, "All requests")),
    [400, 404].includes(charge.error?.status)
      ? empty("No request or job has that id here. Only the latest are kept. A request that the "
        + "gate refused is free, and one that is still running is listed when it ends.")
      : whenLoaded(charge, (data) => explanation(account, data)),
  ];
}
