// Form controls with their labels, for dialogs and for the filters above a list.

import { currentAddress, go, linkHere, replaceAddress } from "../lib/address.js";
import { h } from "../lib/dom.js";

const TYPING_PAUSE = 250;

// A number with a comma or a point in it means different things in different countries.
export const WHOLE_NUMBER = {
  inputmode: "numeric", pattern: "\\s*[0-9]{1,13}\\s*", title: "Digits only, such as 5000",
};

function labelled(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

export function input(label, { hint, ...props }) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

  return labelled(label, h("input", { ...plain, ...props }), hint);
}

/** Each option is [value, text]. */
export function select(label, options, { hint, ...props }) {
  const items = options.map(([value, text]) => h("option", { key: value, value }, text));

  return labelled(label, h("select", props, items), hint);
}

export function checkbox(label, name) {
  return h("label.checkbox", h("input", { type: "checkbox", name }), label);
}

/** The value that the address has for a parameter, if it is among the options; else the first. */
export function chosen(name, options) {
  const value = currentAddress().query[name];

  return (options.find((option) => option[0] === value) ?? options[0])[0];
}

/** A row of links, each of which sets a parameter of the address. */
export function choices(label, name, options, current = chosen(name, options)) {
  return h("div.choices", { role: "group", "aria-label": label }, options.map(([value, text]) =>
    h("a", { href: linkHere({ [name]: value }), "aria-current": value === current && "true" },
      text)));
}

export function selectFilter(label, name, options) {
  return select(label, options, {
    name,
    value: chosen(name, options),
    onchange: ({ target }) => go(linkHere({ [name]: target.value })),
  });
}

const typingTimers = new Map();

/** Puts what is typed into the address, as soon as the typing pauses. */
export function inputFilter(label, name, props) {
  function oninput({ target }) {
    clearTimeout(typingTimers.get(name));
    typingTimers.set(name, setTimeout(() => {
      if (target.isConnected && target.checkValidity()) {
        replaceAddress(linkHere({ [name]: target.value }));
      }
    }, TYPING_PAUSE));
  }

  return input(label, {
    type: "search", name, value: currentAddress().query[name] ?? "", oninput, ...props,
  });
}
