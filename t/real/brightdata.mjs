// usage: node brightdata.mjs SDK_MODULE KEY FILE URL...
// Triggers, polls and downloads, scrapes in one call, and cancels.  Prints what it saw.

const [sdk, apiKey, filename, ...urls] = process.argv.slice(2);
const { bdclient } = await import(sdk);
const { linkedin, snapshot } = new bdclient({ apiKey, logLevel: 'CRITICAL' }).datasets;

async function statuses({ snapshot_id: id }) {
  const seen = [];
  while (seen.length < 400 && (seen.at(-1) ?? 'running') === 'running') {
    seen.push((await snapshot.getStatus(id)).status);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  return [...new Set(seen)];
}

const job = await linkedin.collectProfiles(urls, { async: true });
const polled = await statuses(job);
await snapshot.download(job.snapshot_id, { filename, format: 'json' });

const direct = await linkedin.collectProfiles(urls.slice(0, 1), { format: 'json' });

const unwanted = await linkedin.collectProfiles(urls, { async: true });
await snapshot.cancel(unwanted.snapshot_id);

console.log(JSON.stringify({ polled, direct, cancelled: (await statuses(unwanted)).at(-1) }));
