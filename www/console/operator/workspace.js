// One workspace: what its customer sees, and what the operator can do to it.

import { describeView, viewsOf } from "../account/views.js";
import { call, newIdempotencyKey } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { ask } from "../ui/dialog.js";
import { WHOLE_NUMBER, input, select } from "../ui/fields.js";
import { tabs } from "../ui/frame.js";
import { act } from "../ui/notices.js";
import { button, verdict, whenLoaded } from "../ui/parts.js";
import { BASE, adminUrl } from "./admin.js";

const EVERY = 10000;
const MOST_PLANS = 1000;

const WHEN = [["now", "Now"], ["next", "From the next billing period"]];

const workspaceUrl = (id, path = [], query) => adminUrl(["workspaces", id, ...path], query);
const patch = (id, body) => call(workspaceUrl(id), { method: "PATCH", body });

function topUp({ id }) {
  const idempotencyKey = newIdempotencyKey();

  ask({
    title: `Top up ${id}`,
    text: "The credits can be used at once. What is left of them carries over to later periods.",
    fields: input("Credits to add", { name: "add", required: true, ...WHOLE_NUMBER }),
    confirm: "Add the credits",
    async run({ add }) {
      const body = { add: Number(add) };
      const balance = await call(workspaceUrl(id, ["credits"]), {
        method: "POST", body, idempotencyKey,
      });

      return `Added ${count(body.add, "credit")}. ${id} has ${number(balance.remaining)} left.`;
    },
  });
}

function planOption({ id, concurrency, monthly_credits: credits }) {
  return [id, `${id}: ${count(concurrency, "slot")}, `
    + (credits === null ? "unmetered" : count(credits, "credit"))];
}

function changePlan(workspace, plans) {
  const { id, plan, next_plan: pending, limits } = workspace;
  const own = Object.keys(limits ?? {}).filter((field) => field in workspace);

  ask({
    title: `Change the plan of ${id}`,
    text: [
      "A change that applies now also changes the credits of the running period.",
      pending && ` This replaces the change to ${pending} that is waiting.`,
      own.length > 0 && ` The workspace keeps its own ${own.join(", ")}, whatever the plan says.`,
    ],
    fields: [
      select("Plan", plans.map(planOption), { name: "plan", value: plan, required: true }),
      select("When", WHEN, { name: "when" }),
    ],
    confirm: "Change the plan",
    async run({ plan: wanted, when }) {
      const isNow = when === "now" || wanted === plan;

      await patch(id, {
        ...isNow ? { plan: wanted, next_plan: null } : { next_plan: wanted }, next_plan_at: null,
      });
      return `${id} is on the plan ${wanted}${isNow ? "" : " from its next period on"}.`;
    },
  });
}

function suspend({ id }) {
  ask({
    title: `Suspend ${id}?`,
    text: "All of its keys are refused within a second. Its running batches stop, and do not go on "
      + "until the customer resumes them.",
    confirm: "Suspend",
    isDangerous: true,
    async run() {
      await patch(id, { suspended: true });
      return `${id} is suspended.`;
    },
  });
}

function liftSuspension({ id }) {
  act(() => patch(id, { suspended: null }), `${id} is no longer suspended.`);
}

function actions(workspace) {
  const isEditable = workspace.source === "redis";
  const isMetered = typeof workspace.limits?.monthly_credits === "number";
  const plans = isEditable && load(adminUrl(["plans"], { limit: MOST_PLANS })).data?.plans;

  return [
    isMetered && button("Top up", () => topUp(workspace), { class: "primary" }),
    plans && button("Change plan", () => changePlan(workspace, plans)),
    isEditable && (workspace.suspended
      ? button("Lift suspension", () => liftSuspension(workspace), { key: "suspension" })
      : button("Suspend", () => suspend(workspace), { key: "suspension" })),
  ];
}

function views({ id, plan, limits }, path, query) {
  if (limits === null) {
    return verdict("bad", "Its plan is gone", h("p", `The accounts file has no plan ${plan}, so `
      + "this workspace's requests get status 503. Change its plan, or put that one back."));
  }

  const url = (rest, parameters) => workspaceUrl(id, rest, parameters);
  const account = {
    isOperator: true,
    base: [...BASE, "workspaces", id],
    usageUrl: url(["usage"]),
    url,
    jobs: [],
    plan: load(url(["plan"])),
  };

  return [
    tabs("Workspace", account.base, viewsOf(account), path[0] ?? ""),
    describeView(account, path, query).content,
  ];
}

/** Gives what frame() takes. */
export function workspacePage(id, path, query) {
  const resource = load(workspaceUrl(id), { every: EVERY });
  const workspace = resource.data;

  return {
    title: id,
    subtitle: workspace && `On the plan ${workspace.plan}.` + (workspace.source === "file"
      ? " The accounts file defines this workspace, so change its plan or suspend it there."
      : ""),
    actions: workspace && actions(workspace),
    content: whenLoaded(resource, () => views(workspace, path, query)),
  };
}
