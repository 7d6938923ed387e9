import http.server
import threading
from urllib.parse import parse_qs, urlsplit

import pytest


@pytest.fixture
def server(monkeypatch):
    """A loopback server. Set `answer(path, query)` to give (status, body[, headers])."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            served.asked.append(url.path)
            query = {key: values[0] for key, values in parse_qs(url.query).items()}
            status, body, *headers = served.answer(url.path, query)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(*headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()
