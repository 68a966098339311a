// The outcomes that the history has, with their names and colours.

import { NONE } from "../lib/format.js";
import { badge } from "../ui/parts.js";

export const OUTCOMES = new Map(Object.entries({
  ok: { name: "Succeeded", colour: "series-1", tone: "good" },
  blocked: { name: "Blocked", colour: "warn", tone: "warn" },
  failed: { name: "Failed", colour: "bad", tone: "bad" },
  abandoned: { name: "Abandoned", colour: "series-3", tone: "" },
  refunded: { name: "Refunded", colour: "series-2", tone: "" },
}));

export function outcomeBadge(outcome) {
  const { name = outcome, tone } = OUTCOMES.get(outcome) ?? {};

  return outcome === null ? NONE : badge(name, tone);
}
