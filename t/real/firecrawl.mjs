// usage: node firecrawl.mjs API_URL KEY METHOD ARGUMENTS
// Calls the Firecrawl SDK, and prints its result or its error as JSON.

import { Firecrawl } from '@mendable/firecrawl-js';

const [apiUrl, apiKey, method, args] = process.argv.slice(2);
const result = await new Firecrawl({ apiUrl, apiKey })[method](...JSON.parse(args))
  .catch(({ status, code, message }) => ({ status, code, message }));

console.log(JSON.stringify(result));
