"""A site for real browsers to scrape."""

from .system import Server


class Site(Server):
    """Pages whose text exists only once their script has run."""

    async def serve(self, reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        text = "'x'.repeat(12600000)" if path == "/huge" else "'made at ' + location.pathname"
        page = f"<p id=rendered hidden></p><script>rendered.textContent = {text}</script>"
        writer.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}".encode())
