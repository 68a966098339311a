"""Clients of the admin API. Every answer is held to docs/openapi.yaml."""

import functools
import json
import os
import re
import subprocess

import jsonschema
import yaml

from .gate import TOKENS
from .system import BUILD, ROOT

OPENAPI = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATING = f"include {ROOT}/conf/operating.conf;"
PREFIX = "/scrapegate/admin"


def _resolve(node):
    """With each $ref in place; an object then has only the fields that are described."""
    if isinstance(node, list):
        return [_resolve(item) for item in node]
    if not isinstance(node, dict):
        return node
    own = {name: _resolve(value) for name, value in node.items() if name != "$ref"}
    if "$ref" in node:
        base = _resolve(functools.reduce(dict.get, node["$ref"].split("/")[1:], OPENAPI))
        if "properties" in base:
            own["properties"] = base["properties"] | own.get("properties", {})
            own["required"] = base.get("required", []) + own.get("required", [])
        own = base | own
    return own | {"additionalProperties": False} if "properties" in own else own


PATHS = _resolve(OPENAPI["paths"])
USAGE = _resolve(OPENAPI["components"]["schemas"]["Usage"])


def _schema(described):
    return described["content"]["application/json"]["schema"]


def conform(method, path, body, answer):
    for pattern, methods in PATHS.items():
        pattern = re.sub(r"{\w+}", "[^/]+", re.sub("{address}|{domain}", ".+", pattern))
        if re.fullmatch(pattern, path.partition("?")[0]) and method.lower() in methods:
            operation = methods[method.lower()]
            break
    else:
        assert answer.status in (401, 404, 405)
        return
    responses = operation["responses"]
    assert answer.status >= 400 or str(answer.status) in responses
    described = responses.get(str(answer.status)) or responses["default"]
    if "content" in described:
        jsonschema.validate(answer.json, _schema(described))
    else:
        assert answer.body == b""
    if answer.status < 300 and isinstance(body, dict) and body and "source" not in body:
        jsonschema.validate(body, _schema(operation["requestBody"]))


class Admin:
    def __init__(self, gate, token=TOKENS["admin"], prefix=PREFIX):
        self.gate, self.token, self.prefix = gate, token, prefix
        for method in ("get", "post", "put", "patch", "delete"):
            setattr(self, method, functools.partial(self.call, method.upper()))

    def call(self, method, path, body=None, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.token}", **dict(headers)} if self.token else {}
        sent = json.dumps(body).encode() if isinstance(body, dict | list) else body
        answer = self.gate.get(self.prefix + path, None, headers, sent, method, **options)
        # A released build lacks the fields that openapi.yaml has gained since.
        if self.gate.settings["build"] == BUILD:
            conform(method, path, body, answer)
        return answer

    def customer(self, name="new", key=None, **fields):
        """Creates a workspace with the key "k", and returns that."""
        assert self.post("/workspaces", {"id": name, "plan": "starter", **fields}).status == 201
        return self.post(f"/workspaces/{name}/keys", {"id": "k", **(key or {})}).json["key"]

    def pages(self, path, limit):
        name, cursor = path.rpartition("/")[2], ""
        while cursor is not None:
            page = self.get(f"{path}?limit={limit}&cursor={cursor}").json
            cursor = page["next"]
            yield page[name]


def tool(gate, line, status=0, build=BUILD, **environment):
    """Runs `scrapegate` with the words of the line. Gives its output, or else its complaint."""
    environment = {
        "SCRAPEGATE_ADMIN": f"http://127.0.0.1:{gate.port}{PREFIX}",
        "SCRAPEGATE_TOKEN_FILE": "admin.token",
        **environment,
    }
    result = subprocess.run(
        [build / "scrapegate", *line.split()],
        cwd=gate.directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == status, result.stderr
    if status:
        return result.stderr
    return json.loads(result.stdout) if "--json" in line else result.stdout.strip()


def metrics(gate):
    answer = gate.get("/scrapegate/metrics", None, {"Authorization": f"Bearer {TOKENS['metrics']}"})
    samples = re.findall(r"^scrapegate_(\S+) (\S+)$", answer.body.decode(), re.M)
    return {name: float(value) for name, value in samples}
