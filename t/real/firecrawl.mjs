// usage: node firecrawl.mjs API_URL KEY METHOD ARGUMENTS
// Calls the Firecrawl SDK, and prints its result or its error as JSON.
// The result of a watcher is the documents that it saw, and how it ended.

import { Firecrawl } from '@mendable/firecrawl-js';

const [apiUrl, apiKey, method, args] = process.argv.slice(2);

async function follow(watcher) {
  const seen = { documents: [] };

  watcher.on('document', ({ markdown }) => seen.documents.push(markdown));
  for (const end of ['done', 'error']) {
    watcher.on(end, ({ status }) => Object.assign(seen, { status }));
  }
  await watcher.start();
  return seen;
}

const called = new Firecrawl({ apiUrl, apiKey })[method](...JSON.parse(args));
const result = await (method === 'watcher' ? follow(called) : called)
  .catch(({ status, code, message }) => ({ status, code, message }));

console.log(JSON.stringify(result));
