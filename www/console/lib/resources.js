// What the views read from the gate.  A view calls load() each time that it is drawn.  A URL is
// fetched, and polled, only as long as the page on the screen asks for it.

import { call } from "./api.js";

/** How often a view polls figures that it shows as the present state. */
export const LIVE = 2500;

const TICK = 250;
const RETRY = 3000;
const LONGEST_RETRY = 15000;
const LONGEST_SLOWDOWN = 8;

// Each answer takes this share off a slowdown, so the longest is over after twenty answers.
const RECOVERY = 0.1;

// Figures count as old once their next answer is this late.
const LATE = 5000;

const resources = new Map();
let changed;

class Resource {
  constructor(url, read) {
    Object.assign(this, { url, read, data: null, error: null, slowdown: 1, started: 0, ended: 0 });
  }

  get isLoading() {
    return this.data === null && this.error === null;
  }

  get age() {
    return Date.now() - this.time;
  }

  /** Whether it has data that can no longer be taken for the present state. */
  get isStale() {
    const hasJustAsked = this.isFetching && Date.now() - this.started < 1000;
    const isLate = this.age > this.every * this.slowdown + LATE && !hasJustAsked;

    return this.data !== null && (this.error !== null || isLate);
  }

  get interval() {
    if (this.error === null) {
      return this.every * this.slowdown;
    }
    if ([400, 404, 409].includes(this.error.status)) {
      return Math.max(this.every, RETRY);
    }

    // The operator may lift a block long before its Retry-After.
    return Math.min(Math.max(this.error.retryAfter, RETRY), LONGEST_RETRY);
  }

  fetchIfDue() {
    const isDue = this.ended === 0 || this.isOutdated || Date.now() - this.ended >= this.interval;

    if (isDue && !this.isFetching && (this.ended === 0 || !document.hidden)) {
      this.fetch();
    }
  }

  async fetch() {
    Object.assign(this, { isFetching: true, isOutdated: false, started: Date.now() });

    try {
      const data = await this.read(this.url);

      Object.assign(this, { data, error: null, time: Date.now() });
      this.slowdown = Math.max((1 - RECOVERY) * this.slowdown, 1);
    } catch (error) {
      this.error = error;

      // What has been deleted has no figures, not even old ones.
      if (error.status === 404) {
        this.data = null;
      }

      // Other pages with this key share the route's rate.  Each asks less often, until all fit.
      if (error.status === 429) {
        this.slowdown = Math.min(2 * this.slowdown, LONGEST_SLOWDOWN);
      }
    }

    Object.assign(this, { isFetching: false, ended: Date.now() });
    changed();
  }
}

/**
 * Gives { data, error, isLoading, isStale } at once.  The last good data stays beside an error.
 *
 *   every     the ms between two fetches.  The shortest that a view asks for applies
 *   read      takes the place of call()
 */
export function load(url, { every = Infinity, read = call } = {}) {
  if (!resources.has(url)) {
    resources.set(url, new Resource(url, read));
  }

  const resource = resources.get(url);

  resource.every = resource.isWanted ? Math.min(resource.every, every) : every;
  resource.isWanted = true;
  resource.fetchIfDue();
  return resource;
}

/** Calls describe(), and then forgets every resource that it did not load. */
export function track(describe) {
  resources.forEach((resource) => (resource.isWanted = false));

  const description = describe();

  resources.forEach((resource, url) => resource.isWanted || resources.delete(url));
  return description;
}

/** Those that the page has loaded so far, while it is being described. */
export function wantedResources() {
  return [...resources.values()].filter((resource) => resource.isWanted);
}

export function refreshAll() {
  for (const resource of resources.values()) {
    resource.isOutdated = true;
    resource.fetchIfDue();
  }
}

export function forgetAll() {
  resources.clear();
}

export function onDataChange(listener) {
  changed = listener;

  setInterval(() => {
    resources.forEach((resource) => resource.fetchIfDue());

    // The age that the page shows for them keeps growing.
    if (!document.hidden && wantedResources().some((resource) => resource.isStale)) {
      changed();
    }
  }, TICK);
}
