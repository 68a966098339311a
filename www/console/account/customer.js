// The customer's page.  Its views are those of an account, which the operator's page shows too.
//
// An account tells a view where to read, and who is reading:
//
//   isOperator   whether the reader is the operator, and not the account's customer
//   base         the path under which its views have their addresses
//   usageUrl
//   url(path, query)   of a route such as "history".  It is null if the server has no such routes
//   jobs         the prefixes of the routes for batches
//   plan         the resource that has its plan and the reader's rights, if url is not null

import { encodePath } from "../lib/address.js";
import { load } from "../lib/resources.js";
import { frame, tabs } from "../ui/frame.js";
import { whenLoaded } from "../ui/parts.js";
import { describeView, viewsOf } from "./views.js";

const USAGE = "usage";

// Views that do not show the usage still learn of a suspension this often.
const EVERY = 30000;

// Only the locations that the gate names are called.  A request for any other path would go to
// the scraper, and be charged.
function accountOf({ links }) {
  const url = links?.account ? (path, query) => links.account + encodePath(path, query) : null;

  return {
    isOperator: false,
    base: [],
    usageUrl: USAGE,
    url,
    jobs: links?.jobs ?? [],
    plan: url && load(url(["plan"]), { every: 4 * EVERY }),
  };
}

export function customerPage({ path, query }) {
  const usage = load(USAGE, { every: EVERY });

  if (usage.isLoading) {
    return null;
  }
  if (usage.data === null) {
    return frame({ title: "Your account cannot be shown", content: whenLoaded(usage) });
  }

  const account = accountOf(usage.data);

  return frame({
    who: usage.data.workspace,
    navigation: tabs("Main", [], viewsOf(account), path[0] ?? ""),
    ...describeView(account, path, query),
  });
}
