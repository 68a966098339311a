"""Scraping clients that keep to the clock: steady, in bursts, or each after its last answer."""

import asyncio
import itertools
import time
from collections import Counter


class Traffic:
    """Sends scrapes of `ms` to the gates in turn, and counts their statuses.

    `differ` is where each new request differs from the others: "url", "body" or None.
    """

    def __init__(self, gates, key, ms=1000, differ="url"):
        self.ports = itertools.cycle(gate.port for gate in gates)
        self.key, self.ms, self.differ = key, ms, differ
        self.numbers = itertools.count(10000)
        self.statuses = Counter()

    def _request(self):
        number = next(self.numbers)
        query = f"&n={number}" if self.differ == "url" else ""
        body = f'{{"url":"http://shop.example/{number}"}}' if self.differ == "body" else ""
        return (
            f"{'POST' if body else 'GET'} /?delay={self.ms}{query} HTTP/1.1\r\nHost: gate\r\n"
            f"X-Api-Key: {self.key}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()

    async def _ask(self, connection, request):
        reader, writer = connection
        writer.write(request)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        status = int(head.split()[1])
        self.statuses[status] += 1
        return status

    async def _once(self, port, request, after=0):
        await asyncio.sleep(after)
        connection = await asyncio.open_connection("127.0.0.1", port)
        try:
            return await self._ask(connection, request)
        finally:
            connection[1].close()

    async def _client(self, after, until, retry, keep_alive):
        await asyncio.sleep(after)
        port, request = next(self.ports), self._request()
        kept = await asyncio.open_connection("127.0.0.1", port) if keep_alive else None
        while time.monotonic() < until:
            if await (self._ask(kept, request) if kept else self._once(port, request)) == 429:
                await asyncio.sleep(retry)
            else:
                request = self._request()
        if kept:
            kept[1].close()

    def _run(self, coroutines):
        async def together():
            await asyncio.wait_for(asyncio.gather(*coroutines), 120)

        asyncio.run(together())
        return self.statuses

    def at(self, times):
        """One request at each of these seconds from now. None is retried."""
        return self._run([self._once(next(self.ports), self._request(), at) for at in times])

    def clients(self, count, seconds, retry=0.2, keep_alive=True, apart=0):
        """Each sends its next request when it has an answer, and repeats one that got 429."""
        until = time.monotonic() + seconds
        return self._run([self._client(n * apart, until, retry, keep_alive) for n in range(count)])
