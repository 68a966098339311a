// What a customer can do with a batch.  Each function takes url(path, query), which gives the URL
// of a route for batches.

import { call, download, newIdempotencyKey } from "../lib/api.js";
import { bytes, count } from "../lib/format.js";
import { ask } from "../ui/dialog.js";
import { checkbox, select } from "../ui/fields.js";
import { rowButton } from "../ui/parts.js";

const FORMATS = [["json", "JSON"], ["ndjson", "JSON, a record on each line"], ["csv", "CSV"]];

function downloadJob(url, { snapshot_id: id, records, errors }) {
  ask({
    title: `Download ${count(records, "record")}`,
    fields: [
      select("Format", FORMATS, { name: "format" }),
      errors > 0 && checkbox(`Include the ${count(errors, "error")}`, "errors"),
    ],
    confirm: "Download",
    isChange: false,
    run: ({ format, errors: withErrors }, { signal, showProgress }) => download(
      url(["snapshot", id], { format, include_errors: Boolean(withErrors) }),
      `${id}.${format}`,
      { signal, onProgress: (received) => showProgress(`${bytes(received)} so far`) },
    ),
  });
}

function cancel(url, { snapshot_id: id }) {
  ask({
    title: "Cancel this job?",
    text: `The scrapes of ${id} that are in flight end first. It keeps its records, and you can `
      + "resume it later.",
    confirm: "Cancel the job",
    isDangerous: true,
    async run() {
      await call(url(["snapshot", id, "cancel"]), { method: "POST" });
      return "The job is being cancelled.";
    },
  });
}

function resume(url, { snapshot_id: id, inputs, done }) {
  ask({
    title: "Resume this job?",
    text: `${id} goes on with the ${count(inputs - done, "input")} that it has left. They are `
      + "scraped with the key that you are signed in with, and their records are charged.",
    confirm: "Resume",
    async run() {
      await call(url(["snapshot", id, "resume"]), { method: "POST" });
      return "The job is running again.";
    },
  });
}

function retry(url, { snapshot_id: id, errors }) {
  const idempotencyKey = newIdempotencyKey();

  ask({
    title: `Retry ${count(errors, "failed input")}?`,
    text: `This starts a new job with the inputs of ${id} that ended as errors. Its records are `
      + "charged.",
    confirm: "Start the job",
    async run() {
      const job = await call(url(["snapshot", id, "retry"]), { method: "POST", idempotencyKey });

      return `The job ${job.snapshot_id} has started.`;
    },
  });
}

function remove(url, { snapshot_id: id, records }) {
  ask({
    title: "Delete this job?",
    text: `${id} and its ${count(records, "record")} are removed for good. Their credits are not `
      + "refunded.",
    confirm: "Delete the job",
    isDangerous: true,
    async run() {
      await call(url(["snapshot", id]), { method: "DELETE" });
      return "The job is deleted.";
    },
  });
}

export function jobActions(url, job) {
  const isRunning = job.status === "running";
  const actions = [
    isRunning && ["Cancel", cancel],
    !isRunning && job.records + job.errors > 0 && ["Download", downloadJob],
    !isRunning && job.done < job.inputs && ["Resume", resume],
    !isRunning && job.errors > 0 && ["Retry", retry],
    !isRunning && ["Delete", remove],
  ];

  return actions.filter(Boolean).map(([label, begin]) =>
    rowButton(label, job.snapshot_id, () => begin(url, job)));
}
