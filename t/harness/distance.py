"""A relay that puts Redis far away, or lets a test count round trips."""

import asyncio
import time
from collections import deque

from .system import Server, wait_for


class Distance(Server):
    """Each way takes half of `round_trip` seconds, and any number of calls may be under way."""

    def __init__(self, target, round_trip=0):
        self.target, self.round_trip = target, round_trip
        self.held = None
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}"

    async def serve(self, reader, writer):
        replies, commands = await asyncio.open_connection("127.0.0.1", self.target.port)
        back = asyncio.create_task(self._carry(replies, writer, self._reply))
        back.add_done_callback(lambda _: writer.close())
        try:
            await self._carry(reader, commands, self._write)
        finally:
            back.cancel()
            commands.close()

    async def _carry(self, reader, writer, deliver):
        loop, under_way = asyncio.get_running_loop(), deque()
        try:
            while data := await reader.read(65536):
                under_way.append(data)
                loop.call_later(self.round_trip / 2, lambda: deliver(writer, under_way.popleft()))
        except OSError:
            pass
        await asyncio.sleep(self.round_trip)

    def _write(self, writer, data):
        if not writer.is_closing():
            writer.write(data)

    def _reply(self, writer, data):
        if self.held is None:
            self._write(writer, data)
        else:
            self.held.append((writer, data))

    async def _deliver(self, then):
        held, self.held = self.held, then
        for writer, data in held:
            self._write(writer, data)

    def hold(self):
        """Keeps Redis's replies back from now on."""
        self.held = []

    def round_trips(self, done):
        """Delivers what is held, each time that nothing more comes, until done(). How often?"""
        count, seen, since = 0, 0, time.monotonic()

        def step():
            nonlocal count, seen, since
            if len(self.held) != seen:
                seen, since = len(self.held), time.monotonic()
            elif seen and time.monotonic() > since + 0.1:
                self._run(self._deliver([]))
                count, seen = count + 1, 0
            return done()

        wait_for(step, "the last round trip")
        self._run(self._deliver(None))
        return count
