"""One nginx with the module, from a few lines of configuration."""

import contextlib
import functools
import hashlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from .client import Http1, Http2, connect
from .system import BUILD, PATIENCE, ROOT, certify, free_port, kill_group, spawn, wait_for

NGINX = os.environ.get("SCRAPEGATE_NGINX", "/usr/sbin/nginx")
# Empty if nginx has its stream module built in.
STREAM = os.environ.get("SCRAPEGATE_STREAM_MODULE", "/usr/lib/nginx/modules/ngx_stream_module.so")
HTTP3 = "SCRAPEGATE_HTTP3" in os.environ
DEBUG = "SCRAPEGATE_DEBUG" in os.environ
PROTOCOLS = ["1.1", "2", *([pytest.param("3", id="http3")] if HTTP3 else [])]

# No log of any test may hold this.
SECRET = "s3cr3t"
KEY = f"sk_{SECRET}_one"
SECOND_KEY = f"sk_{SECRET}_two"
OTHER_KEY = f"sk_{SECRET}_other"
WRONG_KEY = f"sk_{SECRET}_wrong"
TOKENS = {name: f"{SECRET}-{name}-".ljust(40, "0") for name in ("admin", "runner", "metrics")}

TEMPLATE = """\
{modules}
{user}
daemon off;
worker_processes {workers};
worker_rlimit_nofile 8192;
{main}
pid nginx.pid;
error_log error.log info;
{debug_log}
events {{ worker_connections 4096; }}
{stream}
http {{
    log_format all escape=json '{{"status":"$status","gate":"$scrapegate_status",'
        '"workspace":"$scrapegate_workspace","key_id":"$scrapegate_key_id",'
        '"plan":"$scrapegate_plan","truncated":"$scrapegate_truncated",'
        '"byte_limit":"$scrapegate_byte_limit","queue_time":"$scrapegate_queue_time",'
        '"cost":"$scrapegate_cost","target":"$scrapegate_target",'
        '"request":"$request","uri":"$request_uri","args":"$args","user":"$remote_user",'
        '"seen":"$http_x_api_key $http_authorization $http_sec_websocket_protocol '
        '$http_referer $arg_token $sent_http_sec_websocket_protocol"}}';
    access_log access.log all;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    keepalive_requests 1000000;
    proxy_http_version 1.1;
    {scrapers}
    {accounts}
    {redis}
    {http}
    server {{
        listen 127.0.0.1:{port} reuseport backlog=4096;
        listen 127.0.0.1:{port2} reuseport{http2};
        {http3}
        {server}
        {root}
    }}
}}
"""

QUIC = "listen 127.0.0.1:{} quic reuseport; ssl_certificate gate.crt; ssl_certificate_key gate.key;"

# The outer shell stays, and with it the process group.
ORPHAN = '("$@" & until [ -s nginx.pid ]; do sleep 0.01; done); touch orphaned; exec sleep 600'

HARMLESS = [
    r"\[(notice|info)\]",
    "buffered to a temporary file",
    "a restart of Redis would lose credits",
]

# nginx 1.22 takes the requests of an old worker for leaks, if SIGTERM ends it before they do.
CUT_SHORT = r"\[alert\] {}#\d+: (\*\d+ open socket #\d+ left in connection \d+|aborting)$"


@functools.cache
def http2(nginx):
    """How a "listen" line ends to serve HTTP/2; nginx 1.25.1 warns of the older way."""
    said = subprocess.run([nginx, "-v"], capture_output=True, text=True).stderr
    version = [int(number) for number in re.search(r"(\d+)\.(\d+)\.(\d+)", said).groups()]
    return "; http2 on" if version >= [1, 25, 1] else " http2"


def load_modules(build, stream):
    paths = [build / "ngx_http_scrapegate_module.so"]
    if stream:
        paths = [STREAM, *paths, build / "ngx_stream_scrapegate_module.so"]
    return " ".join(f"load_module {path};" for path in paths if path)


def key_entry(key, name, **fields):
    return {"id": name, "sha256": hashlib.sha256(key.encode()).hexdigest(), **fields}


def accounts(key=None, workspace=None, **plan):
    """Workspace acme with KEY and SECOND_KEY, and workspace other with OTHER_KEY."""
    keys = [key_entry(KEY, "one", **(key or {})), key_entry(SECOND_KEY, "two")]
    return {
        "version": 1,
        "plans": {"starter": {"concurrency": 5, **plan}},
        "workspaces": {
            "acme": {"plan": "starter", "keys": keys, **(workspace or {})},
            "other": {"plan": "starter", "keys": [key_entry(OTHER_KEY, "one")]},
        },
    }


class Gate:
    def __init__(self, directory, **settings):
        directory.mkdir()
        for name, token in TOKENS.items():
            (directory / f"{name}.token").write_text(token + "\n")
        if HTTP3:
            certify(directory, "gate")
        self.directory = directory
        self.port, self.port2 = free_port(), free_port()
        self.process = None
        self.expected = list(HARMLESS)
        self.clients = []
        self.settings = {
            "accounts": accounts(),
            "build": BUILD,
            "mode": "on",
            "workers": 2,
            "registry": "",
            "scrapers": "",
            "stream": "",
            "debug": DEBUG,
            "www": ROOT / "www",
            **dict.fromkeys(("main", "redis", "http", "server", "location", "upstream"), ""),
        }
        self.configure(**settings)

    def configure(self, **settings):
        """`location` goes into "location /", which `mode=None` leaves out.

        `registry` has the options of scrapegate_accounts, and `build` is the module's directory.
        `upstream` goes into the upstream block, and `scrapers` replaces it.
        `stream` goes into a stream block, and has the stream modules loaded.
        `www` has the page's files, for a `server` that includes conf/operating.conf.
        """
        self.settings.update(settings)
        given = self.settings
        if (data := given["accounts"]) is not None:
            text = data if isinstance(data, bytes) else json.dumps(data).encode()
            (self.directory / "accounts.json").write_bytes(text)
        page = self.directory / "scrapegate"
        if f"{ROOT}/conf/operating.conf" in given["server"] and not page.is_symlink():
            page.symlink_to(given["www"])
        root = "location / {{ scrapegate {mode}; {location} proxy_pass http://scrapers; }}"
        scrapers = "upstream scrapers {{ server 127.0.0.1:{backend}; {upstream} }}"
        accounts_directive = f"scrapegate_accounts accounts.json {given['registry']};"
        derived = {
            "modules": load_modules(given["build"], given["stream"]),
            "stream": given["stream"] and f"stream {{ {given['stream']} }}",
            "user": "user root;" if os.geteuid() == 0 else "",
            "accounts": "" if data is None else accounts_directive,
            "redis": given["redis"] and f"scrapegate_redis {given['redis']};",
            "scrapers": given["scrapers"] or scrapers.format(**given),
            "root": root.format(**given) if given["mode"] else "",
            "debug_log": "error_log debug.log debug;" if given["debug"] else "",
            "port": self.port,
            "port2": self.port2,
            "http2": http2(NGINX),
            "http3": QUIC.format(self.port2) if HTTP3 else "",
        }
        (self.directory / "nginx.conf").write_text(TEMPLATE.format(**{**given, **derived}))

    def wait_for_redis(self):
        """Until every worker that has lost Redis has it again."""
        wait_for(
            lambda: (log := self.log()).count("is available") == log.count("is unavailable"),
            "Redis",
        )

    def _command(self):
        return [NGINX, "-p", f"{self.directory}/", "-c", "nginx.conf"]

    def check(self):
        """What `nginx -t` objects to, or None."""
        command = [*self._command(), "-e", "stderr", "-t"]
        result = subprocess.run(command, capture_output=True, timeout=60, errors="replace")
        assert result.returncode in (0, 1), result.stderr
        return result.stderr if result.returncode else None

    def start(self, orphaned=False):
        """nginx upgrades its binary only if its parent has gone; its pid is then in nginx.pid."""
        wrapper = ["sh", "-c", ORPHAN, "sh"] if orphaned else []
        with (self.directory / "stderr.log").open("a") as stderr:
            self.process = spawn(
                *wrapper, *self._command(), "-e", "error.log", stderr=stderr, cwd=self.directory
            )
        if orphaned:
            wait_for((self.directory / "orphaned").exists, "nginx to start")
            return self
        wait_for(lambda: self.process.poll() is not None or self._all_serve(), "nginx to start")
        assert self.process.poll() is None, self.log()
        return self

    def workers(self):
        """The pids of the workers that take new requests."""
        pid, found = self.process.pid, set()
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                title = Path(f"/proc/{child}/cmdline").read_text().strip("\0 ")
                if title == "nginx: worker process":
                    found.add(int(child))
        return found

    def _all_serve(self, old=frozenset()):
        workers = self.workers()
        return len(workers) == self.settings["workers"] and not workers & old

    def reload(self, **settings):
        old = self.workers()
        self.configure(**settings)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self._all_serve(old), "nginx to reload")

    def wait_for_old_workers(self):
        """After the first reload, waits until the workers from before it have exited cleanly."""
        count = self.settings["workers"]
        wait_for(lambda: self.log().count("exited with code 0") == count, "the old workers to exit")

    def kill_workers(self):
        self.expect("exited on signal 9", "was locked by")
        old = self.workers()
        for pid in old:
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: self._all_serve(old), "new workers")

    def freeze(self):
        os.killpg(self.process.pid, signal.SIGSTOP)

    def thaw(self):
        os.killpg(self.process.pid, signal.SIGCONT)

    def kill(self):
        kill_group(self.process)

    def stop(self):
        for client in self.clients:
            client.close()
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)
            try:
                self.process.wait(PATIENCE)
            finally:
                self.kill()

    def log(self, name="error.log"):
        path = self.directory / name
        return path.read_text(errors="replace") if path.exists() else ""

    def debug_lines(self):
        """The module's own lines at the debug level. nginx's quote every header, keys too."""
        path = self.directory / "debug.log"
        if not path.exists():
            return []
        pattern = r"^\S+ \S+ \[debug\] \S+ (\*\d+ )?scrapegate: \K.*"
        found = subprocess.run(["grep", "-aoP", pattern, path], capture_output=True)
        assert found.returncode in (0, 1), found.stderr
        return found.stdout.decode(errors="replace").splitlines()

    def logged(self, count):
        """The access log, once it has that many entries, without one that is half written."""
        wait_for(lambda: self.log("access.log").count("\n") >= count, "the access log")
        return [json.loads(line) for line in self.log("access.log").split("\n")[:-1]]

    def expect(self, *patterns):
        self.expected += patterns

    def complaints(self):
        log = self.log()
        lines = (log + self.log("stderr.log")).splitlines()
        stopped = re.findall(r"(\d+)#\d+: signal 15 ", log)
        expected = "|".join(self.expected + [CUT_SHORT.format(pid) for pid in stopped])
        odd = [line for line in lines if not re.search(expected, line)]
        odd += [line for line in lines if re.search("exited on signal (?!9)", line)]
        lines += self.log("access.log").splitlines() + self.debug_lines()
        return odd + [line for line in lines if SECRET in line]

    def connect(self, protocol="1.1", source="127.0.0.1"):
        if protocol == "2":
            client = Http2(connect(self.port2, source))
        elif protocol == "3":
            from .http3 import Http3

            client = Http3(self.port2, source)
        else:
            client = Http1(connect(self.port, source), protocol)
        self.clients.append(client)
        return client

    def send(
        self, path="/", key=KEY, headers=(), body=None, method=None, chunked=False, **connection
    ):
        """Sends a request on a new connection, and leaves the answer to be read."""
        headers = list(headers.items() if isinstance(headers, dict) else headers)
        if key is not None:
            headers.append(("X-Api-Key", key))
        client = self.connect(**connection)
        client.send(method or ("GET" if body is None else "POST"), path, headers, body, chunked)
        return client

    def get(self, *args, **options):
        client = self.send(*args, **options)
        self.clients.remove(client)
        with contextlib.closing(client):
            return client.answer()

    def post(self, data, path="/", headers=(), **options):
        """Posts JSON, which may be given as text."""
        body = data if isinstance(data, str | bytes) else json.dumps(data)
        headers = {"Content-Type": "application/json", **dict(headers)}
        headers = {name: value for name, value in headers.items() if value is not None}
        body = body.encode() if isinstance(body, str) else body
        return self.get(path, headers=headers, body=body, **options)

    def codes(self, count, *args, **options):
        return [self.get(*args, **options).code for _ in range(count)]
