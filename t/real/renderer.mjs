// usage: node renderer.mjs PORT CHROMIUM FLAG...
// A backend for conf/scrape-api.conf. Each scrape has a browser context of its own, which goes
// through the proxy of X-Egress-Proxy.

import { spawn } from 'node:child_process';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import puppeteer from 'puppeteer-core';

const [port, chromium, ...flags] = process.argv.slice(2);

// puppeteer.launch() would put the browser into another process group, which would outlive this one.
async function launch() {
  const { stderr } = spawn(chromium, [
    ...puppeteer.defaultArgs({ args: flags }),
    '--remote-debugging-port=0',
    '--webrtc-ip-handling-policy=disable_non_proxied_udp',
  ]);
  const lines = createInterface({ input: stderr });

  return new Promise((resolve) => lines.on('line', (line) => {
    const [, browserWSEndpoint] = line.split('DevTools listening on ');
    if (browserWSEndpoint) resolve(puppeteer.connect({ browserWSEndpoint }));
  }));
}

async function render(request, response) {
  const { url, waitForSelector } = await json(request);
  const { host, username, password } = new URL(request.headers['x-egress-proxy']);
  const context = await browser.createBrowserContext({
    proxyServer: `http://${host}`,
    proxyBypassList: ['<-loopback>'],
    downloadBehavior: { policy: 'deny' },
  });

  try {
    const page = await context.newPage();

    await page.authenticate({ username, password });
    response.setHeader('X-Target-Status', (await page.goto(url)).status());
    if (waitForSelector) await page.waitForSelector(waitForSelector.selector);
    return await page.content();
  } finally {
    await context.close();
  }
}

const browser = await launch();

createServer((request, response) => render(request, response).then(
  (page) => response.end(page),
  (error) => response.writeHead(500).end(error.message),
)).listen(Number(port), '127.0.0.1', () => console.log('Started Chrome'));
