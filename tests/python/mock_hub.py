"""As much of the Hub as huggingface_hub, datasets and Mezzo ask for, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

PAGE = 3  # Entries in a page of a listing.


def commit_of(files):
    return hashlib.sha1(repr(files).encode()).hexdigest()


def git_hash(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def entries_of(files):
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents} - {"."}
    return [
        {"type": "directory", "path": name, "oid": "0" * 40, "size": 0} for name in sorted(folders)
    ] + [
        {"type": "file", "path": name, "oid": git_hash(content), "size": len(content)}
        for name, content in files.items()
    ]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, body, status=200, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self):
        url = urlsplit(self.path)
        api, kind, name, action, revision, path = re.fullmatch(
            r"/(api/)?(datasets/)?([^/]+/[^/]+)(?:/([^/]+)/([^/]+)/?(.*))?", url.path
        ).groups("")
        branches = self.server.repositories.get(kind + name)
        if branches is None:
            return self.send({}, 401, {"X-Error-Code": "RepoNotFound"})
        files = (branches | {commit_of(one): one for one in branches.values()}).get(
            unquote(revision or "main")
        )
        if files is None:
            return self.send({}, 404, {"X-Error-Code": "RevisionNotFound"})
        if not api:
            return self.send_file(files, unquote(path))
        if action == "tree":
            return self.send_tree(files, unquote(path), url)
        if action == "paths-info":
            wanted = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            return self.send([one for one in entries_of(files) if one["path"] in wanted["paths"]])
        card = next(yaml.safe_load_all(files.get("README.md", b"{}")))
        siblings = [{"rfilename": one} for one in files]
        return self.send(
            {"id": name, "sha": commit_of(files), "cardData": card, "siblings": siblings}
        )

    do_GET = do_HEAD = do_POST = answer  # noqa: N815

    def send_file(self, files, path):
        headers = {"X-Repo-Commit": commit_of(files)}
        if path not in files:
            return self.send({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            self.server.downloads.append(path)
        return self.send(files[path], headers=headers | {"ETag": f'"{git_hash(files[path])}"'})

    def send_tree(self, files, folder, url):
        query = parse_qs(url.query.lower())
        recursive = query.get("recursive", [""])[0] in ("true", "1")
        inside = re.escape(folder + "/" if folder else "") + (".+" if recursive else "[^/]+")
        entries = [one for one in entries_of(files) if re.fullmatch(inside, one["path"])]
        if not entries:
            return self.send({}, 404, {"X-Error-Code": "EntryNotFound"})
        end = int(query.get("cursor", [0])[0]) + PAGE
        link = f'<{self.server.url}{url.path}?recursive={recursive}&cursor={end}>; rel="next"'
        return self.send(
            entries[end - PAGE : end], headers={"Link": link} if end < len(entries) else {}
        )


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # Files by name, by branch, by "[datasets/]owner/name".
        self.downloads = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, name, files, branch="main"):
        self.repositories.setdefault(name, {})[branch] = files

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)
