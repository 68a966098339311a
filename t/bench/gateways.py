"""The gateways that are compared, each with one worker unless it is given more."""

import json
import os
import shutil
from pathlib import Path

from harness.gate import NGINX, key_entry
from harness.system import BUILD, free_port, kill_group, listening, spawn, wait_for

HERE = Path(__file__).parent
MODULES = "/usr/lib/nginx/modules"
MIB = 1 << 20

NGINX_CONF = """
{main}
daemon off;
worker_processes {workers};
pid nginx.pid;
error_log stderr error;
events {{ worker_connections 11000; }}
{stream}
http {{
    access_log off;
    keepalive_requests 1000000000;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    {http}
    server {{
        listen 127.0.0.1:{port} backlog=4096 reuseport;
        {server}
    }}
}}"""

HAPROXY_CONF = """
global
    nbthread 1
    maxconn 1000
defaults
    mode http
    timeout client 1h
    timeout server 1h
    timeout connect 5s
frontend gate
    bind 127.0.0.1:{port}
    stick-table type string len 64 size 200k expire 1m store conn_cur,http_req_rate(10s)
    http-request track-sc0 req.hdr(x-api-key)
    http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt 1000000000 }}
    http-request deny deny_status 429 if {{ sc_conn_cur(0) gt 20000 }}
    default_backend scrapers
backend scrapers
    http-reuse always
    server one 127.0.0.1:{backend}
"""


def key(number):
    return f"sk_{number:064}"


class Gateway:
    """A subclass writes its configuration in `launch`, which returns the command."""

    def __init__(self, directory, wrapper=(), workers=1, **settings):
        directory.mkdir()
        self.directory, self.port, self.workers = directory, free_port(), workers
        self.command = self.launch(**settings)
        self.process = spawn(*wrapper, *self.command, cwd=directory)
        wait_for(
            lambda: listening(self.port) and len(self.pids()) == workers,
            f"{self.command[0]} to start",
            within=120,
        )

    def pids(self):
        """Of the processes that serve requests."""
        return [self.process.pid]

    def pid(self):
        return self.pids()[0]

    def stop(self):
        kill_group(self.process)


class Haproxy(Gateway):
    def launch(self, backend):
        (self.directory / "conf").write_text(HAPROXY_CONF.format(port=self.port, backend=backend))
        return [shutil.which("haproxy") or "/usr/sbin/haproxy", "-db", "-q", "-f", "conf"]


class Nginx(Gateway):
    def launch(self, server, http="", modules=(), stream=""):
        main = "".join(f"load_module {module};" for module in modules)
        main += "user root;" if os.geteuid() == 0 else ""
        stream = stream and f"stream {{ server {{ {stream} }} }}"
        text = NGINX_CONF.format(
            main=main, stream=stream, http=http, server=server, port=self.port, workers=self.workers
        )
        (self.directory / "nginx.conf").write_text(text)
        return [NGINX, "-p", f"{self.directory}/", "-c", "nginx.conf", "-e", "stderr"]

    def pids(self):
        master = self.process.pid
        return list(map(int, Path(f"/proc/{master}/task/{master}/children").read_text().split()))


class Proxy(Nginx):
    def launch(self, backend, location="", http="", modules=(), routes=""):
        """`routes` takes the place of the one location."""
        self.port2 = free_port()
        routes = (
            routes
            or f"""location / {{
                {location}
                proxy_pass http://scrapers;
                proxy_http_version 1.1;
                proxy_set_header Connection "";
            }}"""
        )
        return super().launch(
            f"listen 127.0.0.1:{self.port2} http2; {routes}",
            f"""{http}
            upstream scrapers {{
                server 127.0.0.1:{backend}; keepalive 128; keepalive_requests 1000000000;
            }}""",
            modules,
        )


class Limited(Proxy):
    def launch(self, backend):
        return super().launch(
            backend,
            "limit_req zone=rate burst=1000000 nodelay; limit_conn slots 20000;",
            """limit_req_zone $http_x_api_key zone=rate:32m rate=1000000r/s;
            limit_conn_zone $http_x_api_key zone=slots:8m;""",
        )


class Lua(Proxy):
    def launch(self, backend, redis):
        return super().launch(
            backend,
            'access_by_lua_block { require("peer").admit() }'
            'log_by_lua_block { require("peer").release() }',
            f"""lua_package_path "{HERE}/?.lua;;";
            lua_max_running_timers 4096;
            init_by_lua_block {{ require("peer").configure({redis.port}, 1000) }}""",
            [f"{MODULES}/ndk_http_module.so", f"{MODULES}/ngx_http_lua_module.so"],
        )


class Scrapegate(Proxy):
    def launch(
        self, backend, redis=None, keys=1000, http="", location="", routes="", build=BUILD, **plan
    ):
        workspaces = {
            f"w{w}": {
                "plan": "p",
                "keys": [key_entry(key(n), f"k{n}") for n in range(w, keys, 1000)],
            }
            for w in range(1000)
        }
        plans = {"p": {"concurrency": 20000, "rate": "1000000000/10s", **plan}}
        accounts = {"version": 1, "plans": plans, "workspaces": workspaces}
        (self.directory / "accounts.json").write_text(json.dumps(accounts))
        http += f"scrapegate_redis {redis.url};" if redis else ""
        return super().launch(
            backend,
            f"scrapegate on; {location}",
            f"scrapegate_accounts accounts.json; {http}",
            [build / "ngx_http_scrapegate_module.so"],
            routes,
        )
