// usage: node prerender.js PORT CHROMIUM FLAG...
// prerender as its README starts it, but on loopback.

const [port, chromeLocation, ...chromeFlags] = process.argv.slice(2);
const debugging = chromeFlags.find((flag) => flag.startsWith('--remote-debugging-port='));

require('prerender')({
  host: '127.0.0.1',
  port: Number(port),
  browserDebuggingPort: Number(debugging.split('=')[1]),
  waitAfterLastRequest: 100,
  pageLoadTimeout: 10000,
  chromeLocation,
  chromeFlags,
}).start();
