// Where the admin API is, seen from the page.

import { encodePath } from "../lib/address.js";

/** The path under which the operator's views have their addresses. */
export const BASE = ["operator"];

export function adminUrl(path, query) {
  return `admin/${encodePath(path, query)}`;
}
