// The operator's first view: whether the service is well, and then the first few workspaces and
// sites that need a look.

import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { NONE, bytes, clockTime, count, duration, number, percent } from "../lib/format.js";
import { badge, card, meter, tile, verdict } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { BASE } from "./admin.js";
import { busiestSites } from "./sites.js";
import { topWorkspaces } from "./workspaces.js";

const FIRST_FEW = 5;

const STATES = new Map(Object.entries({
  ok: { tone: "good", label: "Healthy", headline: "The service is well" },
  degraded: { tone: "warn", label: "Degraded", headline: "The service needs attention" },
  down: { tone: "bad", label: "Down", headline: "The service is failing" },
}));

const UNKNOWN = { tone: "", label: "Unknown", headline: "The present state is not known" };

const stateOf = (status) => (!status.isStale && STATES.get(status.data.status)) || UNKNOWN;
const sum = (values) => values.reduce((total, value) => total + value, 0);

export function serviceBadge(status) {
  return h("a.plain", { href: link(BASE) }, badge(stateOf(status).label, stateOf(status).tone));
}

function problems(status) {
  const { tone, headline } = stateOf(status);
  const { problems: all, nodes: reporting } = status.data;
  const found = all.filter(({ severity }) => severity !== "note");
  const notes = all.filter(({ severity }) => severity === "note");

  return verdict(tone, headline, !status.isStale && [
    found.length > 0
      ? h("ul", found.map(({ message }) => h("li", message)))
      : h("p", `${count(reporting.length, "node reports", "nodes report")} no problem.`),
    notes.map(({ message }) => h("p.note", message)),
  ]);
}

function requestsTile({ seconds, total, passed, ok, blocked, failed }) {
  return tile("Requests", number(total), {
    unit: `in ${duration(1000 * Math.round(seconds))}`,
    note: total > 0 && `${percent(total - passed, total)} were refused`
      + (failed > 0 ? `, and ${percent(failed, ok + blocked + failed)} of scrapes failed` : ""),
  });
}

function redisTile(redis) {
  if (redis === null) {
    return tile("Redis", "Not used", { note: "Limits are counted in shared memory" });
  }

  const away = redis.servers.filter((server) => !server.up).map((server) => server.address);

  if (!redis.up) {
    return tile("Redis", "Away", { tone: "bad", note: away.join(", ") });
  }
  return tile("Redis", "Up", {
    note: count(redis.servers.length, "server")
      + (redis.mean_ms === null ? "" : `, ${duration(redis.mean_ms)} for a decision`),
  });
}

function jobTiles({ runners, claims_failing: isFailing, backlog_age_seconds: age, waiting }) {
  const held = sum(Object.values(waiting ?? {}));

  return [
    tile("Runners", number(runners), {
      tone: (runners === 0 || isFailing) && "bad",
      note: isFailing ? "They cannot claim tasks" : "Jobs need at least one",
    }),
    tile("Backlog", age === 0 ? "None" : duration(age === null ? null : 1000 * age), {
      tone: age > 60 && "warn",
      note: held > 0
        ? `${count(held, "batch", "batches")} waiting: ${Object.keys(waiting).join(", ")}`
        : "The longest wait for a runner",
    }),
  ];
}

function spoolTile({ up, free_bytes: free, size_bytes: size }) {
  if (!up) {
    return tile("Spool", "Away", { tone: "bad", note: "Its file system does not answer" });
  }
  if (free === null) {
    return tile("Spool", NONE, { note: "Not measured yet" });
  }
  return tile("Spool", bytes(free), {
    unit: "free",
    bar: meter("Spool used", size - free, size, free < 0.15 * size && "warn"),
    note: `${percent(size - free, size)} of ${bytes(size)} is used`,
  });
}

function servers(rows) {
  const state = ({ failing, suspect, tries }) => {
    if (failing) {
      return badge("Failing", "bad");
    }
    if (suspect) {
      return badge("Many errors", "warn");
    }
    return tries > 0 ? badge("Answering", "good") : badge("Not tried");
  };

  return card("Backend servers", {}, table(rows, {
    key: (row) => row.server,
    none: "No backend server has been tried.",
    columns: [
      ["Server", (row) => h("span.code", row.server), "wide"],
      ["State", state],
      ["Tries", (row) => number(row.tries), "number"],
      ["Failed", (row) => number(row.failed), "number"],
    ],
  }));
}

function pools(rows) {
  const inUse = ({ in_use: used, limit, waiting }) => [
    meter("In use", used, limit, waiting > 0 && "warn"),
    h("p.note", `${number(used)} of ${number(limit)}`),
  ];

  return card("Pools", {}, table(rows, {
    key: (row) => row.name,
    columns: [
      ["Pool", (row) => row.name],
      ["In use", inUse, "wide"],
      ["Waiting", (row) => number(row.waiting), "number"],
    ],
  }));
}

function nodes(rows) {
  return card("Nodes", {}, table(rows, {
    key: (row) => row.name,
    columns: [
      ["Node", (row) => [row.name, h("p.note", `Version ${row.version}`)], "wide"],
      ["Seen", (row) => [clockTime(row.seen), row.silent && h("p", badge("Silent", "bad"))]],
      ["Slots", (row) => number(row.slots_in_use), "number"],
      ["Queued", (row) => number(row.queued), "number"],
      ["Memory", (row) => percent(row.memory_used_ratio, 1), "number"],
    ],
  }));
}

function refusals({ refused, total }) {
  return card("Refusals", {}, table(Object.entries(refused).sort((a, b) => b[1] - a[1]), {
    key: ([code]) => code,
    none: "The gate has refused nothing lately.",
    columns: [
      ["Code", ([code]) => h("span.code", code), "wide"],
      ["Requests", ([, n]) => number(n), "number"],
      ["Share", ([, n]) => percent(n, total), "number"],
    ],
  }));
}

export function serviceView(status) {
  const { data } = status;

  // These lists are in Redis.  While that is away, their age would hide the reason.
  const hasLists = data.redis?.up !== false;

  return [
    problems(status),
    h("div.tiles",
      requestsTile(data.requests),
      redisTile(data.redis),
      data.jobs && jobTiles(data.jobs),
      data.spool && spoolTile(data.spool)),
    h("div.columns", servers(data.servers), data.pools.length > 0 && pools(data.pools)),
    hasLists && h("div.columns",
      topWorkspaces("trouble", FIRST_FEW), topWorkspaces("requests", FIRST_FEW)),
    hasLists && data.features.targets && busiestSites(FIRST_FEW),
    h("div.columns", nodes(data.nodes), refusals(data.requests)),
  ];
}
