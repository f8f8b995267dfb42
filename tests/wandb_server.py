"""A stand-in for the W&B server, on 127.0.0.1. It answers survlab and wandb's commands.

    with WandbServer() as server:
        subprocess.run(command, env=os.environ | server.environment)
        server.runs, server.views, server.sweeps, server.requests

The answers have the shapes that wandb's clients read. They do not prove what the real server does.
It is also the clients' proxy, which forwards nothing: a request for another host fails the test.
"""

import gzip
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ENTITY = "team"


@dataclass
class OnlineRun:
    fields: dict = field(default_factory=dict)  # displayName, groupName, program, host, ...
    lines: dict = field(default_factory=dict)  # of the history, by offset
    summary: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    exit_code: int | None = None

    @property
    def name(self):
        return self.fields.get("displayName")

    @property
    def config(self):
        return {key: item["value"] for key, item in json.loads(self.fields["config"]).items()}

    @property
    def history(self):
        return [json.loads(self.lines[offset]) for offset in sorted(self.lines)]


class WandbServer(ThreadingHTTPServer):
    """`refuses(path, body)` says which requests get a 503."""

    def __init__(self, refuses=lambda path, body: False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.refuses = refuses
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "WANDB_BASE_URL": self.url,
            "WANDB_API_KEY": "0" * 40,
            "WANDB_ERROR_REPORTING": "false",  # also where a test calls wandb itself
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], self.url),
            **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1"),
        }
        self.requests = []  # each as text: its path, headers and body
        self.for_other_hosts = []
        self.runs, self.views, self.sweeps = {}, {}, {}  # by id
        self.draws = {}  # the parameters that agents have yet to be given, by run id

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.for_other_hosts, self.for_other_hosts

    def answer(self, path, body):
        if path == "/graphql":
            request = json.loads(body)
            return {"data": self._graphql(request["query"], request.get("variables") or {})}
        if stream := re.fullmatch(r"/files/.+/(.+)/file_stream", path):
            run, sent = self.runs[stream[1]], json.loads(body)
            if chunk := sent.get("files", {}).get("wandb-history.jsonl"):
                run.lines.update(enumerate(chunk["content"], chunk["offset"]))
            if chunk := sent.get("files", {}).get("wandb-summary.json"):
                run.summary = json.loads(chunk["content"][-1])
            if sent.get("complete"):
                run.exit_code = sent.get("exitcode")
        if upload := re.fullmatch(r"/upload/(.+?)/(.+)", path):
            self.runs[upload[1]].files[upload[2]] = body
        return {}

    def _graphql(self, query, variables):
        if "upsertBucket(" in query:
            return self._upsert_run(variables)
        if "createRunFiles(" in query:
            run = variables["run"]
            files = [
                {"name": name, "uploadUrl": f"{self.url}/upload/{run}/{name}"}
                for name in variables["files"]
            ]
            return {"createRunFiles": {"runID": run, "uploadHeaders": [], "files": files}}
        if "upsertView(" in query:
            key = variables.get("id") or f"view{len(self.views)}"
            self.views[key] = {**variables, "id": key}
            return {"upsertView": {"view": self.views[key], "inserted": "id" not in variables}}
        if "allViews(" in query:
            return {"project": {"allViews": self._find_views(variables)}}
        if "upsertSweep(" in query:
            key = f"sweep{len(self.sweeps)}"
            self.sweeps[key] = {**variables, "id": key, "name": key, "runs": {"edges": []}}
            project = _project(variables["projectName"])
            return {"upsertSweep": {"sweep": {"name": key, "project": project}}}
        if "sweep(sweepName:" in query:
            return {"project": {"sweep": self.sweeps.get(variables["sweep"])}}
        if "createAgent(" in query:
            return {"createAgent": {"agent": {"id": "agent"}}}
        if "agentHeartbeat(" in query:
            return {"agentHeartbeat": {"commands": json.dumps(self._next_commands())}}
        if re.search(r"\bviewer\b", query):
            user = {"id": "user", "entity": ENTITY, "username": "user", "flags": "{}"}
            return {"viewer": user | {"name": "User", "teams": {"edges": []}}}
        return {}

    def _upsert_run(self, variables):
        key = variables.get("name") or variables["id"]
        run = self.runs.setdefault(key, OnlineRun())
        run.fields.update({name: value for name, value in variables.items() if value is not None})
        project = _project(run.fields["project"])
        bucket = {"id": key, "name": key, "displayName": run.name, "project": project}
        return {"upsertBucket": {"bucket": bucket, "inserted": True}}

    def _next_commands(self):
        if not self.draws:
            return []
        key, drawn = self.draws.popitem()
        arguments = {name: {"value": value} for name, value in drawn.items()}
        return [{"type": "run", "run_id": key, "program": "", "args": arguments}]

    def _find_views(self, variables):
        edges = [
            {"node": view, "cursor": view["id"]}
            for view in self.views.values()
            if view["projectName"] == variables.get("project", variables.get("name"))
            and view["type"] == variables.get("viewType", "runs")
            and variables.get("viewName") in (None, view["name"])
        ]
        return {"edges": edges, "pageInfo": {"hasNextPage": False}}


def _project(name):
    return {"id": "p", "name": name, "entity": {"id": "e", "name": ENTITY}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if not self.path.startswith("/"):  # a proxy is asked for a host, or for a whole address
            self.server.for_other_hosts.append(self.path)
            self.send_error(403)
            return
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            data = gzip.decompress(data)
        body = data.decode(errors="replace")
        self.server.requests.append(f"{self.path}\n{self.headers}\n{body}")
        if self.server.refuses(self.path, body):
            status, answer = 503, {"error": "unavailable"}
        else:
            status, answer = 200, self.server.answer(self.path, body)
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_CONNECT = do_GET = do_PUT = do_POST  # noqa: N815 (the names that http.server calls)

    def log_message(self, *_):
        """Silent: `requests` has it all."""
