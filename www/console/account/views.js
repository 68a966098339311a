// The views of an account.  account/customer.js says what an account is.

import { noSuchView } from "../ui/frame.js";
import { whenLoaded } from "../ui/parts.js";
import { historyView } from "./history.js";
import { jobsView } from "./jobs.js";
import { keysView } from "./keys.js";
import { overview } from "./overview.js";
import { planView } from "./plan.js";
import { requestView } from "./request.js";
import { requestsView } from "./requests.js";

const hasHistory = ({ plan }) => plan?.data?.history;
const hasJobs = ({ jobs }) => jobs.length > 0;
const hasKeys = ({ isOperator, plan }) => isOperator || plan?.data?.key?.manage;
const always = () => true;

// A view is called with the account, the address's parameters, and the id that follows its name.
const VIEWS = [
  { name: "", title: "Overview", describe: overview, applies: always },
  { name: "usage", title: "Usage", describe: historyView, applies: hasHistory },
  {
    name: "requests", title: "Requests", describe: requestsView, describeOne: requestView,
    applies: hasHistory,
  },
  { name: "jobs", title: "Jobs", describe: jobsView, applies: hasJobs },
  { name: "keys", title: "Keys", describe: keysView, applies: hasKeys },
  { name: "plan", title: "Plan", describe: planView, applies: always },
];

/** Those that this server and this reader have. */
export function viewsOf(account) {
  return VIEWS.filter((view) => view.applies(account));
}

/** Gives { title, content } for a path under the account's base. */
export function describeView(account, [name = "", id], query) {
  const view = VIEWS.find((candidate) => candidate.name === name);

  if (view?.applies(account)) {
    const describe = (id && view.describeOne) || view.describe;

    return { title: view.title, content: describe(account, query, id) };
  }

  // Whether it applies is known once the plan has come.
  if (view && account.plan?.data === null) {
    return { title: view.title, content: whenLoaded(account.plan) };
  }
  return { title: "Not found", content: noSuchView(account.base) };
}
