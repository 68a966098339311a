// usage: node playwright.mjs METHOD ENDPOINT URL
// Prints a page's text.  METHOD is connect or connectOverCDP.

import { chromium } from 'playwright-core';

const [method, endpoint, url] = process.argv.slice(2);
const browser = await chromium[method](endpoint);
const page = await browser.newPage();

await page.goto(url);
console.log(await page.textContent('#rendered'));
await browser.close();
