// The price of a route in words, from its entry in the plan.

import { count, duration, either, list, number } from "../lib/format.js";

const quoted = (field) => `“${field}”`;

export function basePrice({ cost, every_seconds: seconds }) {
  const price = cost === null ? "Depends on the request" : count(cost, "credit");

  return seconds ? `${price} for each ${duration(1000 * seconds)} begun` : price;
}

function factor(field) {
  return field.endsWith("[]")
    ? `the number of items in ${quoted(field.slice(0, -2))}`
    : `the request's ${quoted(field)}`;
}

/** Sentences on what changes the base price. */
export function priceRules(route) {
  const { rendered, rendered_if: fields, cached, per } = route;
  const asks = fields.length > 0 ? ` (with ${either(fields.map(quoted))})` : "";

  return [
    rendered !== null && `Rendered in a browser${asks}, it is ${number(rendered)}.`,
    cached !== null && `From the cache, it is ${number(cached)}.`,
    per.length > 0 && `That is multiplied by ${list(per.map(factor))}.`,
    per.length > 0 && route.by_outcome && !route.stated_by_backend
      && "Only the targets that succeed count.",
    route.job && "It starts a job, which is charged when it ends.",
    route.stated_by_backend && "That much is reserved, and the scraper states the final cost.",
  ].filter(Boolean);
}

/** Goes on from "It is charged if". */
export function chargeCondition({ job, charge_on: statuses, by_outcome: isOfTarget }) {
  return job
    ? "the scraper starts the job"
    : `the ${isOfTarget ? "site" : "scraper"} answers ${either(statuses)}`;
}
