// Figures and times as the console writes them.  A moment is in the reader's time zone.  A day is
// in UTC, as the history and the billing periods are.

export const NONE = "–";

const DAY = 86400000;

const numbers = [2, 1, 0].map((maximumFractionDigits) =>
  new Intl.NumberFormat("en", { maximumFractionDigits }));
const compactNumbers = new Intl.NumberFormat("en", {
  notation: "compact", maximumFractionDigits: 2,
});
const lists = new Intl.ListFormat("en");
const alternatives = new Intl.ListFormat("en", { type: "disjunction" });

function timeWith(options) {
  const format = new Intl.DateTimeFormat("en", { hourCycle: "h23", ...options });

  // An address may have any text in place of a day.
  return (time) => (time && !isNaN(new Date(time)) ? format.format(new Date(time)) : NONE);
}

export const moment = timeWith({ dateStyle: "medium", timeStyle: "short" });
export const exactMoment = timeWith({ dateStyle: "medium", timeStyle: "medium" });
export const clockTime = timeWith({ timeStyle: "medium" });
export const clockMinute = timeWith({ timeStyle: "short" });
export const day = timeWith({ dateStyle: "medium", timeZone: "UTC" });
export const shortDay = timeWith({ month: "short", day: "numeric", timeZone: "UTC" });

export const compact = (n) => compactNumbers.format(n);
export const list = (texts) => lists.format(texts);
export const either = (texts) => alternatives.format(texts);

export function number(n) {
  if (n === null || n === undefined) {
    return NONE;
  }
  return numbers[(Math.abs(n) >= 10) + (Math.abs(n) >= 100)].format(n);
}

export function count(n, noun, plural = `${noun}s`) {
  return `${number(n)} ${n === 1 ? noun : plural}`;
}

/** Only all is 100%, and only none is 0%. */
export function percent(part, whole) {
  if (!whole) {
    return NONE;
  }

  const rounded = Math.round(100 * part / whole);

  if (rounded === 0 && part > 0) {
    return "<1%";
  }
  return rounded === 100 && part < whole ? ">99%" : `${rounded}%`;
}

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);

  return `${number(n / 1024 ** power)} ${units[power]}`;
}

export function duration(ms) {
  if (ms === null || ms === undefined) {
    return NONE;
  }
  if (ms < 1000) {
    return `${number(ms)} ms`;
  }
  if (ms < 120000) {
    return `${number(ms / 1000)} s`;
  }
  return ms < 7200000 ? `${Math.round(ms / 60000)} min` : `${Math.round(ms / 3600000)} h`;
}

/** Turns "500/10s" into "500 in 10 s". */
export function rates(windows) {
  const units = { m: "min", d: "day" };

  return list(windows.map((text) => text.replace(/^(\d+)\/(\d+)([a-z]+)$/, (_, n, span, unit) =>
    `${number(Number(n))} in ${span} ${units[unit] ?? unit}${unit === "d" && span > 1 ? "s" : ""}`,
  )));
}

/** The day that is n days after a time or a day, as 2030-01-31. */
export function addDays(time, n) {
  return new Date(new Date(time).getTime() + n * DAY).toISOString().slice(0, 10);
}
