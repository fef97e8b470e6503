"""Registries for Cargo, npm, pip and Go, a Git server and a CONNECT proxy, on one loopback port.

Each registry has one package, `greet`, whose `greeting` is "hello from the registry". The Git
server has the repositories in the folder that is given, and wants the login `ann:PASSWORD`. The
proxy leads every name back to this server. Prints the port, and logs each request's path to
`requests.log` in that folder.
"""

import base64
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FOLDER, PASSWORD = sys.argv[1:]
GREETING = '"hello from the registry"'


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


CRATE = tarred(
    {
        "greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n',
        "greet-1.0.0/src/lib.rs": f"pub const GREETING: &str = {GREETING};\n",
    }
)
NPM = tarred(
    {
        "package/package.json": '{"name": "greet", "version": "1.0.0"}',
        "package/index.js": f"exports.greeting = {GREETING};\n",
    }
)
WHEEL = zipped(
    {
        "greet.py": f"greeting = {GREETING}\n",
        "greet-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0.0\n",
        "greet-1.0.0.dist-info/WHEEL": (
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        ),
        "greet-1.0.0.dist-info/RECORD": "",
    }
)
GO_MOD = "module greet.example/greet\n\ngo 1.21\n"
MODULE = zipped(
    {
        "greet.example/greet@v1.0.0/go.mod": GO_MOD,
        "greet.example/greet@v1.0.0/greet.go": f"package greet\n\nconst Greeting = {GREETING}\n",
    }
)


def files(base):
    crate = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}}
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(NPM).digest()).decode()
    dist = {"tarball": f"{base}/npm/greet.tgz", "integrity": integrity}
    versions = {"1.0.0": {"name": "greet", "version": "1.0.0", "dist": dist}}
    return {
        "/": "reached",
        "/cargo/config.json": json.dumps({"dl": f"{base}/crates"}),
        "/cargo/gr/ee/greet": json.dumps({**crate, "cksum": hashlib.sha256(CRATE).hexdigest()}),
        "/crates/greet/1.0.0/download": CRATE,
        "/npm/greet": json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": versions}),
        "/npm/greet.tgz": NPM,
        "/pypi/greet/": '<a href="greet-1.0.0-py3-none-any.whl">greet-1.0.0-py3-none-any.whl</a>',
        "/pypi/greet/greet-1.0.0-py3-none-any.whl": WHEEL,
        "/go/greet.example/greet/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        "/go/greet.example/greet/@v/v1.0.0.mod": GO_MOD,
        "/go/greet.example/greet/@v/v1.0.0.zip": MODULE,
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        with open(f"{FOLDER}/requests.log", "a") as log:
            print(self.command, self.path, file=log)

    def reply(self, status, body, headers):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def do_GET(self):
        if self.path.startswith("/git/"):
            return self.do_POST()
        body = files(f"http://{self.headers['Host']}").get(self.path)
        self.reply(404 if body is None else 200, body or "", [("Content-Type", "text/html")])

    def do_HEAD(self):
        self.do_GET()

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while (chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)) != b"\r\n":
            body += chunk[:-2]
        return body

    def do_POST(self):
        body, (path, _, query) = self.body(), self.path.removeprefix("/git").partition("?")
        login = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            return self.reply(401, "", [("WWW-Authenticate", 'Basic realm="git"')])
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": FOLDER,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "ann",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        backend = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True, check=False
        )
        head, _, body = backend.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.reply(int(headers.pop("Status", "200")[:3]), body, headers.items())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
