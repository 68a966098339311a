// Each view has an address in the URL's fragment, such as #/requests?outcome=failed.  So Back and
// bookmarks work, and nginx needs no route for it.

let changed;

export function onAddressChange(listener) {
  changed = listener;
  addEventListener("hashchange", listener);
}

function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** Gives { path, query }: a list of segments, and an object of parameters. */
export function currentAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)(.*)/s);

  return {
    path: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** Joins segments and parameters, for a view or for the API.  Empty parameters are left out. */
export function encodePath(path, query = {}) {
  const parameters = Object.entries(query)
    .filter(([, value]) => value !== undefined && value !== null && value !== "")
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`);

  return path.map(encodeURIComponent).join("/") + (parameters.length ? "?" : "")
    + parameters.join("&");
}

export function link(path, query) {
  return `#/${encodePath(path, query)}`;
}

/** The current view with some parameters changed.  Its list begins again at the first page. */
export function linkHere(changes) {
  const { path, query } = currentAddress();

  return link(path, { ...query, cursor: null, ...changes });
}

export function go(href) {
  location.hash = href;
}

/** Leaves no entry in the browser's history, which suits what changes with each keystroke. */
export function replaceAddress(href) {
  history.replaceState(null, "", href);
  changed();
}
