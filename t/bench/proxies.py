"""The forward proxies that are compared, each with one process and no access log."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
from base64 import b64encode

from gateways import Gateway, Nginx, key
from harness.client import Http1, connect
from harness.gate import STREAM, key_entry
from harness.system import BUILD, PATIENCE, free_port

# No target has a name, and with a name of its own Squid looks nothing up.
SQUID_CONF = """
http_port 127.0.0.1:{port}
visible_hostname bench.test
eui_lookup off
http_access allow localhost
cache deny all
access_log none
cache_log /dev/null
pid_filename none
netdb_filename none
pinger_enable off
dns_nameservers 127.0.0.1
udp_incoming_address 127.0.0.1
shutdown_lifetime 0 seconds
"""

TINYPROXY_CONF = """
Listen 127.0.0.1
Port {port}
MaxClients 100
LogLevel Critical
"""

SCRAPES = """
location / {{
    scrapegate                on;
    scrapegate_response_limit 1000m;
    scrapegate_egress_via     127.0.0.1:{port};

    proxy_pass       http://127.0.0.1:{backend};
    proxy_set_header X-Ticket $scrapegate_egress_user:$scrapegate_egress_password;
    add_header       X-Pulled $scrapegate_egress_bytes;
}}"""


class Proxy:
    """Clients connect to `proxy_port`, and name their target only if the proxy `forwards`."""

    forwards = True

    @property
    def proxy_port(self):
        return self.port

    @contextlib.contextmanager
    def credentials(self, size):
        """The header lines for requests that will pull at least `size` bytes."""
        yield ""


class Squid(Proxy, Gateway):
    def launch(self):
        (self.directory / "conf").write_text(SQUID_CONF.format(port=self.port))
        program = shutil.which("squid") or "/usr/sbin/squid"
        return [program, "-N", "-n", f"bench{self.port}", "-f", self.directory / "conf"]

    def stop(self):
        """Squid removes its files in /dev/shm only if it ends by itself."""
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE)
        super().stop()


class Tinyproxy(Proxy, Gateway):
    def launch(self):
        (self.directory / "conf").write_text(TINYPROXY_CONF.format(port=self.port))
        return ["tinyproxy", "-d", "-c", "conf"]


class StreamProxy(Proxy, Nginx):
    """nginx's own, with its defaults. It passes every connection to the origin."""

    forwards, proxy_port = False, None

    def launch(self, origin):
        self.proxy_port = free_port()
        stream = f"listen 127.0.0.1:{self.proxy_port}; proxy_pass 127.0.0.1:{origin};"
        return super().launch("", modules=filter(None, [STREAM]), stream=stream)


class Egress(Proxy, Nginx):
    proxy_port = None

    def launch(self, origin):
        self.proxy_port = free_port()
        self.backend = socket.create_server(("127.0.0.1", 0))
        self.backend.settimeout(PATIENCE)
        workspace = {"plan": "p", "keys": [key_entry(key(0), "k")]}
        accounts = {
            "version": 1,
            "plans": {"p": {"concurrency": 5}},
            "workspaces": {"w": workspace},
        }
        (self.directory / "accounts.json").write_text(json.dumps(accounts))
        ours = [BUILD / f"ngx_{kind}_scrapegate_module.so" for kind in ("http", "stream")]

        return super().launch(
            SCRAPES.format(port=self.proxy_port, backend=self.backend.getsockname()[1]),
            http="scrapegate_accounts accounts.json;",
            modules=filter(None, [STREAM, *ours]),
            stream=f"""listen 127.0.0.1:{self.proxy_port};
                scrapegate_egress allow=127.0.0.1/32 ports={origin};""",
        )

    @contextlib.contextmanager
    def credentials(self, size):
        """The ticket of a scrape that stays open meanwhile, and must have counted the bytes."""
        with contextlib.closing(Http1(connect(self.port))) as customer:
            customer.send("GET", "/", [("X-Api-Key", key(0))])
            with self.backend.accept()[0] as scrape:
                ticket = re.search(rb"X-Ticket: (\S+)", scrape.recv(4096))[1]
                yield f"Proxy-Authorization: Basic {b64encode(ticket).decode()}\r\n"
                scrape.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")
            pulled = int(customer.answer().headers["x-pulled"])
        assert size <= pulled < size * 1.05, f"{pulled} bytes were counted of {size}"

    def stop(self):
        super().stop()
        self.backend.close()
