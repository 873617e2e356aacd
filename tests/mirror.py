"""A mirror of the open collections on the loopback interface.

`python -m tests.mirror DATA` serves the real scans in DATA, and prints its address.
"""

import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from bids_lesionsim.open_data import catalog


class Mirror(HTTPServer):
    """`files` holds bytes by source. A source is cut short once for each time it is in `cuts`."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.cuts, self.requests = files, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        source = self.path.removeprefix("/")
        self.server.requests.append(source)
        content = self.server.files.get(source)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if source in self.server.cuts:
            self.server.cuts.remove(source)
            content = content[: len(content) // 2]
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(files):
    with Mirror(files) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01]).start()
        try:
            yield mirror
        finally:
            mirror.shutdown()


def real_files(data):
    """Those of the collections' files that a folder holds, laid out as `fetch` lays them out."""
    return {
        download.source: path.read_bytes()
        for collection in (catalog.atlases(), catalog.healthy(), catalog.ms())
        for download in collection.downloads
        if (path := data / collection.folder / download.target).exists()
    }


if __name__ == "__main__":
    server = Mirror(real_files(Path(sys.argv[1])))
    print(server.url, flush=True)
    server.serve_forever()
