// The page that asks for an API key, or at #/operator for the admin token.

import { link } from "../lib/address.js";
import { isSignedInAs, signIn, wasRefused } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { input } from "./fields.js";
import { brand } from "./frame.js";

const TEXTS = {
  customer: {
    title: "Sign in",
    purpose: "See your usage, requests, jobs and plan.",
    secret: "API key",
    refusal: "That API key is not valid. It may be mistyped, expired or revoked.",
    other: ["Sign in as the operator", link(["operator"])],
  },
  operator: {
    title: "Operator sign-in",
    purpose: "See how the service is doing, and manage its workspaces and sites.",
    secret: "Admin token",
    refusal: "That is not the admin token. It is in the token_file of scrapegate_admin.",
    other: ["Sign in with an API key", link([])],
  },
};

// A header cannot carry other characters.  Spaces at the ends come from copying, and are dropped.
const SECRET = "\\s*[ -~]*[!-~]\\s*";

export function signInPage(role) {
  const texts = TEXTS[role];

  function submit(event) {
    const { secret } = event.target.elements;

    event.preventDefault();

    // If it is refused, the next one that is pasted takes its place.
    secret.select();

    if (!isSignedInAs(role)) {
      signIn(role, secret.value.trim());
    }
  }

  // The user name lets a password manager keep a key and a token apart.
  return h("main.sign-in", { key: role }, brand,
    h("form.card", { onsubmit: submit },
      h("h1", texts.title),
      h("p.note", texts.purpose),
      h("input", { hidden: true, autocomplete: "username", value: role }),
      input(texts.secret, {
        name: "secret", type: "password", autocomplete: "current-password", required: true,
        pattern: SECRET, title: "No key or token has letters with accents, or invisible characters",
        hint: "It goes only to this server, and is forgotten when you close or reload the page.",
      }),
      wasRefused(role) && h("p.failure", { role: "alert" }, texts.refusal),
      h("button.primary", { "aria-busy": String(isSignedInAs(role)) }, "Sign in")),
    h("a", { href: texts.other[1] }, texts.other[0]));
}
