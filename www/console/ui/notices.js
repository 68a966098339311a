// Short messages that say what has come of an action.  Screen readers read them out.

import { refreshAll } from "../lib/resources.js";
import { explain } from "./errors.js";

const SHOWN_FOR = 8000;

export const notices = Object.assign(document.createElement("div"), {
  className: "notices", role: "status",
});

export function notify(text, tone = "good") {
  const notice = Object.assign(document.createElement("p"), { className: tone, textContent: text });

  notices.append(notice);
  setTimeout(() => notice.remove(), SHOWN_FOR);
}

/** For an action that needs no question first. */
export async function act(run, success) {
  try {
    await run();
    notify(success);
  } catch (error) {
    notify(explain(error), "bad");
  }
  refreshAll();
}
