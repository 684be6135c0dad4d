"""A proxy in front of the store. It can stall a service in mid-call, or play a broken store."""

import threading
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.services.stack import eventually


class Gate(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.store = endpoint.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = None
        """Or "full", or "unreachable"."""
        self.stalling, self.stalled = {}, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def stall(self, text):
        """Hold each request whose first line has the text. It yields a wait for so many of them."""
        released = self.stalling[text] = threading.Event()
        try:
            yield lambda count=1: eventually(lambda: self.stalled.count(text) >= count)
        finally:
            del self.stalling[text]
            self.stalled = [each for each in self.stalled if each != text]
            released.set()

    def handle_error(self, *_):
        """Services are killed in mid-request."""


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def forward(self):
        gate, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for text, released in list(gate.stalling.items()):
            if text in self.requestline:
                gate.stalled.append(text)
                released.wait()
        if gate.fault == "unreachable":
            self.close_connection = True
        elif gate.fault == "full" and self.command == "PUT":
            self.send_error(HTTPStatus.INSUFFICIENT_STORAGE)
        else:
            with closing(HTTPConnection(gate.store)) as store:
                store.request(self.command, self.path, body, self.headers)
                self.relay(store.getresponse())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def relay(self, answer):
        content = answer.read()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            chunked = name == "Transfer-Encoding"
            self.send_header(*(("Content-Length", len(content)) if chunked else (name, value)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
