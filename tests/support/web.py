"""Servers on loopback: HTTP and S3. Each counts requests, and gives the faults that it is told to."""

import contextlib
import http.server
import logging
import os
import threading
import time
import urllib.parse
from unittest import mock


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        self.server.sent += len(body)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)

    def answer(self):
        server, name = self.server, urllib.parse.unquote(self.path.partition("?")[0])
        server.requests.append(self.headers)
        time.sleep(server.delay)
        data, fault = (
            server.files.get(name) or self.listing(name),
            server.faults.pop(0) if server.faults else None,
        )
        if fault == "silence":
            self.rfile.read()  # until the client gives up
            return b""
        if isinstance(fault, tuple):
            self.send_response(fault[0])
            self.send_header("Retry-After", fault[1])
            self.send_header("Content-Length", "0")
            self.end_headers()
            return b""
        if data is None or isinstance(fault, int):
            self.send_error(fault or 404)
            return b""
        wanted = server.ranges and name in server.files and self.headers["Range"]
        first, last = map(int, wanted.removeprefix("bytes=").split("-")) if wanted else (0, len(data) - 1)
        if fault == "shift" and first:
            first, last = first - 1, last - 1
        body = memoryview(data)[first : last + 1]
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "application/octet-stream" if name in server.files else "text/html")
        self.send_header("ETag", f'"{hash(data)}"')
        if wanted:
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
        self.end_headers()
        self.close_connection = fault == "drop"
        return body[: len(body) // 2] if fault == "drop" else body

    def listing(self, folder):
        names = [
            urllib.parse.quote(name)
            for name in self.server.files
            if os.path.dirname(name) == folder.rstrip("/")
        ]
        return "".join(f'<a href="{name}">a</a>' for name in names).encode() or None

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size, block_on_close = 128, False


@contextlib.contextmanager
def _running(server, **attributes):
    vars(server).update(requests=[], faults=[], url=f"http://127.0.0.1:{server.server_port}", **attributes)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown(), server.server_close()


def serving(files, ranges=True, delay=0):
    """A fault is a status, or one with its Retry-After; "silence"; "shift", which answers another range; or
    "drop", for a connection that is lost in the middle of a body.
    """
    return _running(Server(("127.0.0.1", 0), Handler), files=files, ranges=ranges, delay=delay, sent=0)


@contextlib.contextmanager
def s3_server(*buckets):
    """moto's. In the block, this process and its children reach it with any s3:// URL, and no other host."""
    import s3fs
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    def with_faults(request, respond):
        server.requests.append(request["REQUEST_METHOD"])
        status = server.faults.pop(0) if server.faults else server.refuses(request)
        if not status:
            return moto(request, respond)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        respond(f"{status} Fault", [("Content-Type", "application/xml")])
        code = "AccessDenied" if status == 403 else "ServiceUnavailable"
        return [f"<Error><Code>{code}</Code></Error>".encode()]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = DomainDispatcherApplication(lambda _: create_backend_app("s3"))
    with _running(make_server("127.0.0.1", 0, with_faults, threaded=True), refuses=lambda _: None) as server:
        environment = {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_MAX_ATTEMPTS": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        with mock.patch.dict(os.environ, environment):
            s3fs.S3FileSystem.clear_instance_cache()
            for bucket in buckets:
                s3fs.S3FileSystem().mkdir(bucket)
            yield server
