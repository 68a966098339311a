// The price of a route in words, from its entry in the plan.

import { count, duration, list, number } from "../lib/format.js";

export function basePrice({ cost, every_seconds: seconds }) {
  const price = cost === null ? "Depends on the request" : count(cost, "credit");

  return seconds ? `${price} for each ${duration(1000 * seconds)} begun` : price;
}

/** Sentences on what changes the base price. */
export function priceRules({ rendered, cached, per, stated_by_backend: isStated }) {
  return [
    rendered !== null && `Rendered in a browser, it is ${number(rendered)}.`,
    cached !== null && `From the cache, it is ${number(cached)}.`,
    per.length > 0 && `That is multiplied by ${list(per.map((field) => (field.endsWith("[]")
      ? `the number of items in “${field.slice(0, -2)}”`
      : `the request's “${field}”`)))}.`,
    isStated && "The scraper states the final cost, which may differ.",
  ].filter(Boolean);
}
