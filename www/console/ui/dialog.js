// Dialogs.  The browser's own <dialog> keeps the focus inside, closes on Escape, and gives the
// focus back.

import { h, render } from "../lib/dom.js";
import { refreshAll } from "../lib/resources.js";
import { explain } from "./errors.js";
import { notify } from "./notices.js";
import { button } from "./parts.js";

let opened = 0;

// Gives the dialog, and a function that draws it again.
function open(title, describe) {
  const dialog = document.createElement("dialog");
  const id = `dialog-${++opened}`;
  const draw = () => render(dialog, [h("h2", { id }, title), describe()]);

  dialog.setAttribute("aria-labelledby", id);
  dialog.addEventListener("close", () => {
    dialog.remove();

    // The button that had opened it may be gone.
    if (document.activeElement === document.body) {
      document.querySelector("h1").focus({ preventScroll: true });
    }
  });
  document.body.append(dialog);
  draw();
  dialog.showModal();
  return [dialog, draw];
}

export function closeDialogs() {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

// The gate begins a complaint with the field's name in JSON, as in "allow_domains[1]: ...".  A
// control has the name of the field that it fills, so its label can stand there.
function withLabel(message, dialog) {
  return message.replace(/^(\w+)(\[\d+\])?(?=: )/, (path, name) =>
    dialog.querySelector(`[name="${name}"]`)?.labels[0].firstChild.textContent || path);
}

function explainFailure(error, dialog, isChange) {
  const mayBeDone = isChange && (error.status === 0 || error.status >= 500);

  return withLabel(explain(error), dialog)
    + (mayBeDone ? " The change may have been made all the same." : "");
}

/**
 * Asks before an action.  If that fails, the dialog stays open with the reason.
 *
 *   title, text, fields   what it shows; the fields are from ui/fields.js
 *   confirm               the label of the button that acts
 *   isDangerous           makes that button red
 *   isChange              false if the action only reads
 *   run(values, running)  acts, and may give a text that says what was done.  running.signal is
 *                         aborted when the dialog is closed, and running.showProgress(text) shows
 *                         how far the action has got
 *   after()               is called once the action has succeeded and the dialog is closed
 */
export function ask({ title, text, fields, confirm, isDangerous, isChange = true, run, after }) {
  const closing = new AbortController();
  let isRunning = false;
  let failure = null;
  let progress = null;

  function showProgress(words) {
    progress = words;
    draw();
  }

  async function submit(event) {
    event.preventDefault();
    if (isRunning) {
      return;
    }

    const values = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);

    [isRunning, failure, progress] = [true, null, null];
    draw();

    try {
      const done = await run(Object.fromEntries(values), { signal: closing.signal, showProgress });

      dialog.close();
      done && notify(done);
      after?.();
    } catch (error) {
      [isRunning, failure] = [false, explainFailure(error, dialog, isChange)];

      // Closing a dialog ends a download, but a change goes on, and its failure must be seen.
      if (dialog.open) {
        draw();
      } else if (isChange) {
        notify(failure, "bad");
      }
    }

    if (isChange) {
      refreshAll();
    }
  }

  // Cancel comes first.  So in a dialog without fields it has the focus, and Enter does no harm.
  const [dialog, draw] = open(title, () => h("form", { onsubmit: submit },
    text && h("p", text),
    fields,
    isRunning && progress && h("p.note", progress),
    failure && h("p.failure", { role: "alert" }, failure),
    h("div.buttons",
      button("Close", () => dialog.close()),
      h("button", { class: isDangerous ? "danger" : "primary", "aria-busy": String(isRunning) },
        confirm))));

  dialog.addEventListener("close", () => closing.abort());
}

/** Shows a secret that cannot be looked up again. */
export function showSecret(title, text, secret) {
  const copy = (event) => navigator.clipboard.writeText(secret).then(
    () => (event.target.textContent = "Copied"),
    () => dialog.querySelector("textarea").select(),
  );

  // Browsers have a clipboard only for pages that came over TLS or from loopback.
  const [dialog] = open(title, () => h("div.stack",
    h("p", text),
    h("textarea.secret", {
      readonly: true, rows: 3, value: secret, "aria-label": title,
      onfocus: ({ target }) => target.select(),
    }),
    h("div.buttons",
      navigator.clipboard && button("Copy", copy),
      button("Done", () => dialog.close(), { class: "primary" }))));
}
