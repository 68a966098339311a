// usage: node puppeteer.mjs ENDPOINT URL
// Prints a page's text, and then what becomes of a second session meanwhile.

import puppeteer from 'puppeteer-core';

const [browserWSEndpoint, url] = process.argv.slice(2);
const browser = await puppeteer.connect({ browserWSEndpoint });
const page = await browser.newPage();

await page.goto(url);
console.log(await page.$eval('#rendered', (element) => element.textContent));
console.log(await puppeteer.connect({ browserWSEndpoint }).then(() => 'admitted', (error) => error.message));
await browser.disconnect();
process.exit();
