// What each cause in the usage means, and what to do about it.
//
//   title                says what is so.  Lists of workspaces show it too
//   happened(usage, cause)   says it with figures, to either reader
//   customer, operator   the advice for that reader: a text, or a function of the usage

import { count, list, moment, number, rates } from "../lib/format.js";

const requests = (cause) => count(cause.requests, "request");
const at = ({ sites }) => (sites?.length ? list(sites) : "their target sites");
const slots = ({ concurrency }) => count(concurrency.limit, "slot");
const refused = (cause) => (cause.requests ? ` The gate refused ${requests(cause)}.` : "");

// Whether a key's own credits end before the workspace's, with their overage.
function isKeyShort({ credits, key_credits: own }) {
  const overageLeft = credits?.overage_limit ? credits.overage_limit - credits.overage : 0;

  return !credits || own?.remaining < credits.remaining + overageLeft;
}

function slotsNeeded({ sizing, concurrency }) {
  const needed = sizing.slots_needed_at_p95;

  return needed > concurrency.limit
    ? ` This load needs about ${count(needed, "slot")}, and the plan has `
      + `${number(concurrency.limit)}.`
    : "";
}

const forSlots = {
  customer: (usage) => `Keep at most ${count(usage.concurrency.limit, "request")} in flight, or `
    + "ask for a plan with more slots.",
  operator: "A plan with more slots would end this.",
};

const forCredits = {
  customer: (usage) => (isKeyShort(usage)
    ? "Use a key that has more credits, or wait for the next billing period."
    : `Ask for a top-up, or wait for the new credits on ${moment(usage.credits.resets_at)}.`
      + (usage.credits.remaining ? " A top-up does not raise a key's own credits." : "")),
  operator: "Top it up, or change its plan. If the workspace has credits left, one of its keys has "
    + "reached its own ceiling.",
};

// The usage has one code for both.
const OVER_RATE = {
  tone: "bad",
  title: "Over the request limit",
  happened: (usage) => `The gate refused ${count(usage.requests.over_rate, "request")} for coming `
    + `too fast. A key may send ${rates(usage.rate)}`
    + (usage.workspace_rate ? `, and all keys together ${rates(usage.workspace_rate)}.` : "."),
  customer: "Send fewer requests. When one gets status 429, wait for as many seconds as its "
    + "Retry-After header says.",
  operator: "The customer must slow down, or get a plan with a higher rate.",
};

const OVER_CONCURRENCY = {
  tone: "bad",
  title: "All slots are taken",
  happened: (usage) => `The gate refused ${count(usage.requests.over_concurrency, "request")} `
    + `because no slot was free.${slotsNeeded(usage)}`,
  ...forSlots,
};

const CAUSES = new Map(Object.entries({
  suspended: {
    tone: "bad",
    title: "Suspended",
    happened: (_, cause) =>
      `This workspace is suspended, so its keys do not work.${refused(cause)}`,
    customer: "Ask the operator of this service why.",
    operator: "Lift the suspension to let it scrape again.",
  },
  expired: {
    tone: "bad",
    title: "Expired",
    happened: (usage, cause) =>
      `The subscription or trial ended on ${moment(usage.expires)}.${refused(cause)}`,
    customer: "Ask the operator of this service to renew it.",
    operator: "Give it a later expiry with the admin API or the tool.",
  },
  out_of_credits: {
    tone: "bad",
    title: "Out of credits",
    happened: (usage, cause) =>
      `${isKeyShort(usage) ? "This key" : "The workspace"} has no credits left.${refused(cause)}`,
    ...forCredits,
  },
  too_many_jobs: {
    tone: "warn",
    title: "Too many running jobs",
    happened: (usage, cause) => `The gate refused ${count(cause.requests, "new job")}, because `
      + `the plan allows ${number(usage.jobs.limit)} at a time.`,
    customer: "Wait for a job to end, or put more inputs into each.",
    operator: "A plan with more running_jobs would end this.",
  },
  too_few_credits: {
    tone: "bad",
    title: "Too few credits",
    happened: (_, cause) => `The gate refused ${requests(cause)} that cost more than was left.`,
    ...forCredits,
  },
  over_max_cost: {
    tone: "warn",
    title: "Over X-Max-Cost",
    happened: (_, cause) => `The gate refused ${requests(cause)} that could have cost more than `
      + "the header X-Max-Cost allowed.",
    customer: "Ask for less in each request, or raise that header's value.",
    operator: "The customer sets that header, and can raise it.",
  },
  throttled: { ...OVER_RATE, title: "Throttled" },
  queued: {
    tone: "warn",
    title: "Waiting for slots",
    happened: (usage, cause) => `${requests(cause)} had to wait for a slot`
      + (usage.concurrency.waiting ? `, with ${number(usage.concurrency.waiting)} waiting now` : "")
      + (usage.requests.gave_up ? `; ${number(usage.requests.gave_up)} gave up` : "")
      + `.${slotsNeeded(usage)}`,
    ...forSlots,
  },
  own_batch: {
    tone: "warn",
    title: "Own jobs hold the slots",
    happened: (usage, cause) => `${requests(cause)} waited or got no slot, because the `
      + `workspace's jobs were using its ${slots(usage)}.`,
    customer: "Wait for the jobs to end, cancel one, or ask for a plan with more slots.",
    operator: "This ends with its jobs. A plan with more slots would shorten the waits.",
  },
  invalid_requests: {
    tone: "bad",
    title: "Invalid requests",
    happened: (_, cause) => `The gate or the scraper refused ${requests(cause)} as invalid.`,
    customer: "Read the error in one of those answers. It says what to change.",
    operator: "The customer must correct them. Each answer says what is wrong.",
  },
  forbidden: {
    tone: "bad",
    title: "Not allowed",
    happened: (_, cause) => `The gate refused ${requests(cause)} because the key lacks the `
      + "route's scope, or may not be used from that address or web page.",
    customer: "Use a key that has the right, from a place that it allows.",
    operator: "Compare the scopes and addresses of its keys with what the customer calls.",
  },
  target_denied: {
    tone: "bad",
    title: "Site not allowed",
    happened: (_, cause) => `The gate refused ${requests(cause)} for ${at(cause)}, which this `
      + "service, the workspace or the key may not scrape.",
    customer: "Leave those sites out. Retrying does not help.",
    operator: "See the limits under Sites, and the domains of the workspace and its keys.",
  },
  target_paused: {
    tone: "bad",
    title: "Site paused",
    happened: (_, cause) => `The gate refused ${requests(cause)} for ${at(cause)}, because too `
      + "many answers from there were over the size limit.",
    customer: "Wait until the pause ends, and then ask for smaller pages.",
    operator: "End the pause if the customer has stopped asking for such large pages.",
  },
  target_busy: {
    tone: "warn",
    title: "Site busy",
    happened: (_, cause) => `${requests(cause)} for ${at(cause)} had to wait or got no turn. The `
      + "service limits how fast a site is scraped by all of its customers together.",
    customer: "Mix in pages of other sites, or scrape this one more slowly. More slots would not "
      + "help.",
    operator: "Raise the site's limit under Sites, if it can bear more.",
  },
  target_blocked: {
    tone: "bad",
    title: "Blocked by the site",
    happened: (_, cause) => `${requests(cause)} reached ${at(cause)} and got a refusal, such as `
      + "status 403 or 429.",
    customer: "Those requests are free. Scrape that site more slowly, or try again later.",
    operator: "Pace the site under Sites, or check the addresses that the scrapers use.",
  },
  target_failed: {
    tone: "bad",
    title: "Site failing",
    happened: (_, cause) => `${requests(cause)} for ${at(cause)} got an error there, or no page.`,
    customer: "Those requests are free. Check that the pages open in a browser, and retry later.",
    operator: "If other workspaces fail on other sites too, check the scrapers' way out.",
  },
  too_large: {
    tone: "warn",
    title: "Answers too large",
    happened: (_, cause) => `${requests(cause)} for ${at(cause)} had an answer over the size `
      + "limit, which was cut or refused.",
    customer: "Ask for smaller pages. A cut answer is charged as a whole one is, except in a "
      + "batch. A site whose answers are cut again and again gets paused.",
    operator: "The route's scrapegate_response_limit sets that size.",
  },
  abandoned: {
    tone: "warn",
    title: "Client gives up early",
    happened: (_, cause) => `The client hung up on ${requests(cause)} before the answer came.`,
    customer: "Raise your client's timeout. A scrape that has begun is charged even if you leave.",
    operator: "The customer's timeout is shorter than a scrape takes.",
  },
  backend_failing: {
    tone: "bad",
    title: "Scraper failing",
    happened: (_, cause) =>
      `The service's scraper failed, or took too long, on ${requests(cause)}.`,
    customer: "Those requests are free, except for an answer that had begun when its time ran out. "
      + "If they are all for one site, check that it is up. Otherwise retry later, and tell the "
      + "operator of this service if it goes on.",
    operator: "See the backend servers under Service.",
  },
  service_busy: {
    tone: "warn",
    title: "Service busy",
    happened: (_, cause) => `${requests(cause)} had to wait or got no turn, because all of the `
      + "service's scrapers were busy.",
    customer: "Your own limits are not the cause. Retry what was refused; a refusal is free.",
    operator: "Add scrapers, and raise the pool's scrapegate_capacity.",
  },
  service_unavailable: {
    tone: "bad",
    title: "Service unavailable",
    happened: (_, cause) => `The gate refused ${requests(cause)} because of a fault of its own.`,
    customer: "Nothing that you did caused this, and those requests are free. Retry them later, "
      + "and tell the operator of this service if it goes on.",
    operator: "See Redis and the nodes' memory under Service.",
  },
}));

// A newer gate may have a cause that this page does not know.  It must not look like good news.
function textsOf(code) {
  return CAUSES.get(code) ?? {
    tone: "warn",
    title: code,
    happened: (_, cause) => `This has held back ${requests(cause)}.`,
    customer: "Ask the operator of this service about it.",
    operator: "The manual's page about usage explains it.",
  };
}

/** Gives { tone, title } for any diagnosis. */
export function labelOf(diagnosis) {
  switch (diagnosis) {
    case "idle":
      return { tone: "", title: "Idle" };
    case "unhindered":
      return { tone: "good", title: "Unhindered" };
    default:
      return textsOf(diagnosis);
  }
}

// The larger kind comes first, and the other only if it too has befallen one request in twenty.
function kindsOfThrottling({ over_rate: rate, over_concurrency: concurrency, total }) {
  return [[rate, OVER_RATE], [concurrency, OVER_CONCURRENCY]]
    .sort((a, b) => b[0] - a[0])
    .filter(([n], index) => index === 0 || 20 * n > total)
    .map(([, texts]) => texts);
}

/** Gives { tone, title, happened, advice, ongoing } for each cause, the worst first. */
export function explainCauses(usage, isOperator) {
  // A gate of version 0.1.0 has only the diagnosis.
  const causes = usage.causes ?? [{ code: usage.diagnosis, ongoing: true }]
    .filter(({ code }) => code !== "idle" && code !== "unhindered");

  return causes.flatMap((cause) => {
    const kinds = cause.code === "throttled"
      ? kindsOfThrottling(usage.requests)
      : [textsOf(cause.code)];

    return kinds.map(({ tone, title, happened, customer, operator }) => {
      const advice = isOperator ? operator : customer;

      return {
        tone,
        title,
        happened: happened(usage, cause),
        advice: typeof advice === "function" ? advice(usage) : advice,
        ongoing: cause.ongoing,
      };
    });
  });
}
