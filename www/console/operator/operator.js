// The operator's page.

import { LIVE, load } from "../lib/resources.js";
import { frame, noSuchView, tabs } from "../ui/frame.js";
import { whenLoaded } from "../ui/parts.js";
import { BASE, adminUrl } from "./admin.js";
import { blocksView } from "./blocks.js";
import { serviceBadge, serviceView } from "./service.js";
import { sitesView } from "./sites.js";
import { workspacePage } from "./workspace.js";
import { workspacesView } from "./workspaces.js";

// A view is called with the resource of the service's status, and the address's parameters.
const VIEWS = [
  { name: "", title: "Service", describe: serviceView },
  { name: "workspaces", title: "Workspaces", describe: workspacesView },
  { name: "sites", title: "Sites", describe: sitesView },
  { name: "blocks", title: "Blocks", describe: blocksView },
];

function describeView(status, [name = "", id, ...rest], query) {
  const view = VIEWS.find((candidate) => candidate.name === name);

  // With a slash, an id would name another route of the admin API.
  if (view === undefined || id?.includes("/")) {
    return { title: "Not found", content: noSuchView(BASE) };
  }
  if (name === "workspaces" && id) {
    return workspacePage(id, rest, query);
  }
  return { title: view.title, content: view.describe(status, query) };
}

export function operatorPage({ path, query }) {
  const status = load(adminUrl(["status"]), { every: LIVE });

  if (status.isLoading) {
    return null;
  }
  if (status.data === null) {
    return frame({ title: "The service cannot be shown", content: whenLoaded(status) });
  }

  return frame({
    who: serviceBadge(status),
    navigation: tabs("Main", BASE, VIEWS, path[1] ?? ""),
    ...describeView(status, path.slice(1), query),
  });
}
