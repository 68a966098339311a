// The addresses that are locked out or banned.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { ask } from "../ui/dialog.js";
import { input } from "../ui/fields.js";
import { badge, button, card, rowButton, whenLoaded } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { adminUrl } from "./admin.js";

const EVERY = 5000;
const PAGE = 50;

// Without an address, the dialog asks for one.  That spares a search through a long list.
function lift(known) {
  ask({
    title: known ? `Lift the blocks of ${known}?` : "Lift the blocks of an address",
    text: "Its lockout and its ban end at once, on every node.",
    fields: !known && input("Address", { name: "address", required: true }),
    confirm: "Lift",
    async run({ address = known }) {
      await call(adminUrl(["blocks", address]), { method: "DELETE" });
      return `${address} is not blocked now.`;
    },
  });
}

export function blocksView(_, { cursor }) {
  const page = load(adminUrl(["blocks"], { cursor, limit: PAGE }), { every: EVERY });
  const kind = (block) => (block.kind === "ban" ? badge("Ban", "bad") : badge("Lockout", "warn"));

  return card("Blocked addresses", {
    note: "An address is locked out for guessing keys, and banned for ignoring status 429.",
    aside: button("Lift by address", () => lift()),
  }, whenLoaded(page, ({ blocks, next }) => [
    table(blocks, {
      key: (block) => `${block.kind} ${block.address}`,
      none: next ? "None on this page. The next one may have some." : "No address is blocked.",
      columns: [
        ["Address", (block) => h("span.code", block.address), "wide"],
        ["Kind", kind],
        ["Until", (block) => (block.until ? moment(block.until) : "No end")],
        ["Actions", ({ address }) => rowButton("Lift", address, () => lift(address)), "actions"],
      ],
    }),
    pager(next),
  ]));
}
