// usage: node middleware.js SERVICE_URL KEY HOST PATH
// Prints what a site with prerender-node answers to a crawler.

const http = require('http');

const [prerenderServiceUrl, prerenderToken, host, path] = process.argv.slice(2);
const prerender = require('prerender-node')
  .set('prerenderServiceUrl', prerenderServiceUrl)
  .set('prerenderToken', prerenderToken);

const site = http.createServer((req, res) => prerender(req, res, () => res.end('not rendered')));

site.listen(0, '127.0.0.1', () => {
  const headers = { Host: host, 'User-Agent': 'Googlebot' };

  http.get({ host: '127.0.0.1', port: site.address().port, path, headers }, (answer) => {
    answer.on('end', () => process.exit()).pipe(process.stdout);
  });
});
