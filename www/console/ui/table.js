// Tables.  On a narrow screen the style sheet turns each row into a block, and puts the column's
// name before each cell.  The roles keep it a table for screen readers.

import { currentAddress, linkHere } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { empty } from "./parts.js";

/**
 *   columns   each is [name, cell(row), class], or false to leave it out.  The class may be
 *             "number", "wide" for text that takes the room that is left, or "actions"
 *   key       gives what identifies a row, so that it keeps the focus when the rows change.
 *             Rows that have no link or button need none
 *   none      the text in place of a table without rows
 */
export function table(rows, { columns, key, none }) {
  const shown = columns.filter(Boolean);

  if (rows.length === 0) {
    return empty(none);
  }

  const heading = ([name, , kind]) =>
    h("th", { key: name, class: kind, role: "columnheader" }, h("span", name));
  const cells = (row) => shown.map(([name, cell, kind]) =>
    h("td", { key: name, class: kind, role: "cell", "data-name": name }, h("div", cell(row))));

  return h("table", { role: "table" },
    h("thead", h("tr", { role: "row" }, shown.map(heading))),
    h("tbody", rows.map((row) => h("tr", { key: key?.(row), role: "row" }, cells(row)))));
}

/** Links to the pages of a list.  The cursor is in the address, so Back gives the page before. */
export function pager(next) {
  const isFirst = !currentAddress().query.cursor;

  return (Boolean(next) || !isFirst) && h("nav.pager", { "aria-label": "Pages" },
    !isFirst && h("a.button", { href: linkHere({}) }, "First page"),
    Boolean(next) && h("a.button", { href: linkHere({ cursor: next }) }, "Next page"));
}
