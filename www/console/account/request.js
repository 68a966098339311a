// One request or job, and why it cost what it did.

import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { NONE, bytes, count, duration, exactMoment, number } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { card, empty, facts, verdict, whenLoaded } from "../ui/parts.js";
import { outcomeBadge } from "./outcomes.js";
import { basePrice, chargedStatuses, priceRules } from "./prices.js";
import { requestSearch } from "./requests.js";

const NOTES = new Map(Object.entries({
  job: "It started a job of the scraper. That job's charge is added here when it ends.",
  truncated: "The answer was over the size limit, and was cut. The scraper had done its work by "
    + "then, so a cut answer costs what a whole one does.",
  broken_off: "The service broke the answer off, so it is free.",
  cached: "It was answered from the cache, which may have a price of its own.",
  repeat: "It repeated a request with the same Idempotency-Key that had been paid for, so it is "
    + "free.",
  session: "It was charged for its time: once for each period that it began.",
}));

function byOutcome({ outcome, status, cost, refunded }, route) {
  const isCharged = cost + refunded > 0;

  if (isCharged && (outcome === "blocked" || outcome === "failed")) {
    return "Some of its targets failed or refused it. Only those that succeeded were charged.";
  }

  switch (outcome) {
    case "ok":
      return isCharged
        ? "The scrape succeeded, so it was charged."
        : "The scrape succeeded, and its price was 0.";
    case "blocked":
      return "The target site refused the scrape. Only results are paid for, so it is free.";
    case "failed":
      return `The scrape failed${status >= 400 ? ` with status ${status}` : ""}, so it is free.`
        + (route ? ` This route charges only if ${chargedStatuses(route)}.` : "");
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
    NOTES.get(request.note) ?? byOutcome(request, route),
    isPriced && route
      && [`Today's price of this route: ${basePrice(route)}.`, ...priceRules(route)].join(" "),
  ];
}

function jobReasons({ requests, ok, blocked, failed }) {
  return [`The job made ${count(requests, "request")}: ${number(ok)} succeeded, `
    + `${number(blocked)} blocked and ${number(failed)} failed. Only results are paid for, and `
    + "each of them once."];
}

function explanation(account, charge) {
  const isJob = charge.type === "job";

  // The history has the request's own path.  The gate knows which route that belongs to.
  const route = charge.route
    && load(account.url(["plan"], { route: charge.route })).data?.routes[0];
  const reasons = [
    ...isJob ? jobReasons(charge) : requestReasons(charge, route),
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
