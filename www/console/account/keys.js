// The keys of an account: listing, making, rotating and revoking them.

import { call, signIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NONE, list, moment, number, rates } from "../lib/format.js";
import { load } from "../lib/resources.js";
import { ask, showSecret } from "../ui/dialog.js";
import { WHOLE_NUMBER, checkbox, input, select } from "../ui/fields.js";
import { badge, button, card, rowButton, whenLoaded } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";

const GRACES = [["1h", "In an hour"], ["1d", "In a day"], ["7d", "In a week"], ["", "At once"]];

const isOwn = (account, key) => key.id === account.plan.data.key?.id;

function showKey({ id, key }) {
  showSecret(`The key ${id}`, "Copy it now. It cannot be shown again.", key);
}

function create(account) {
  let made;

  ask({
    title: "New key",
    text: !account.isOperator && "What you leave empty is taken from the key that you are using.",
    fields: [
      input("Name", {
        name: "id", required: true, placeholder: "such as nightly-import",
        pattern: "\\s*[A-Za-z0-9._@+:\\-]{1,64}\\s*",
        title: "Up to 64 letters, digits and . _ @ + : - with no spaces",
      }),
      input("Credits a month", {
        name: "monthly_credits", ...WHOLE_NUMBER, hint: "The most it may use",
      }),
      input("Only these domains", {
        name: "allow_domains", placeholder: "example.com, example.org",
      }),
      input("Expires", { name: "expires", type: "date", hint: "At the start of that day, in UTC" }),
      checkbox("It may make, rotate and revoke keys", "manage"),
    ],
    confirm: "Make the key",
    async run({ id, monthly_credits: credits, allow_domains: domains, expires, manage }) {
      const body = {
        id,
        ...credits && { monthly_credits: Number(credits) },
        ...domains && { allow_domains: domains.split(/[\s,;]+/).filter(Boolean) },
        ...expires && { expires },
        ...manage && { manage: true },
      };

      made = await call(account.url(["keys"]), { method: "POST", body });
    },
    after: () => showKey(made),
  });
}

function rotate(account, key) {
  let made;

  ask({
    title: `Rotate the key ${key.id}?`,
    text: "A new key with the same rights takes its place. Clients that still send the old one are "
      + "refused once it stops.",
    fields: select("The old key stops", GRACES, { name: "grace" }),
    confirm: "Rotate the key",
    isDangerous: true,
    async run({ grace }) {
      const body = grace ? { grace } : {};

      made = await call(account.url(["keys", key.id, "rotate"]), { method: "POST", body });

      if (isOwn(account, key)) {
        signIn("customer", made.key);
      }
    },
    after: () => showKey(made),
  });
}

function revoke(account, key) {
  ask({
    title: `Revoke the key ${key.id}?`,
    text: "It stops working at once, and so do the batches that it has started. This cannot be "
      + `undone.${isOwn(account, key) ? " You are using this key, and will be signed out." : ""}`,
    confirm: "Revoke the key",
    isDangerous: true,
    async run() {
      await call(account.url(["keys", key.id]), { method: "DELETE" });
      return `The key ${key.id} is revoked.`;
    },
  });
}

function state(key) {
  if (!key.valid) {
    return badge(key.revoked ? "Revoked" : "Expired");
  }
  return key.replaced_by ? badge("Replaced", "warn") : badge("Active", "good");
}

/** What a key may do, as far as that differs from its workspace. */
export function rightsOf(key) {
  const listed = (label, names) => names?.length > 0 && `${label} ${list([names].flat())}`;

  return [
    key.manage && "Manages keys",
    listed("Scopes:", key.scopes),
    listed("Only", key.allow_domains),
    listed("Never", key.deny_domains),
    listed("From", key.allow),
    key.rate?.length > 0 && `Requests: ${rates([key.rate].flat())}`,
    key.expires && `Until ${moment(key.expires)}`,
  ].filter(Boolean).map((text) => h("p", text));
}

function keysTable(account, { keys, next }) {
  const actions = (key) => [
    key.valid && !key.replaced_by && rowButton("Rotate", key.id, () => rotate(account, key)),
    rowButton("Revoke", key.id, () => revoke(account, key)),
  ];
  const credits = ({ credits: own }) =>
    (own ? `${number(own.used)} of ${number(own.limit)}` : NONE);

  return [
    table(keys, {
      key: (key) => key.id,
      none: "There are no keys yet.",
      columns: [
        ["Key", (key) => [h("strong", key.id), isOwn(account, key) && h("p.note", "This key")]],
        ["State", state],
        ["Rights", (key) => (rightsOf(key).length ? rightsOf(key) : "As the plan"), "wide"],
        ["Own credits used", credits, "number"],
        ["Last used", (key) => moment(key.last_used)],
        account.plan.data.editable && ["Actions", actions, "actions"],
      ],
    }),
    pager(next),
  ];
}

export function keysView(account, { cursor }) {
  const page = load(account.url(["keys"], { details: account.isOperator || null, cursor }));

  return whenLoaded(account.plan, ({ editable }) => card("API keys", {
    note: !editable && (account.isOperator
      ? "The accounts file defines this workspace, so change its keys there."
      : "Only the operator of this service can change these keys."),
    aside: editable && button("New key", () => create(account), { class: "primary" }),
  }, whenLoaded(page, (data) => keysTable(account, data))));
}
