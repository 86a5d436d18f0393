import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from askdx.data import catalog
from tests.helpers import askdx, refusal

CONTENT = b'[{"label": "flu", "exp_sxs": {"fever": "1"}, "imp_sxs": {"cough": "0"}}]'


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.server.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.content = [], 200, CONTENT
        file = "train_set.json", hashlib.sha256(CONTENT).hexdigest(), "a/b/train set.json"
        monkeypatch.setitem(catalog.DATASETS, "dxy", [catalog.File(*file)])
        monkeypatch.setenv("ASKDX_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ASKDX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("ASKDX_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


TRAIN = "train", "--data", "dxy", "--model", "frequency", "--overwrite", "--out"


def test_a_dataset_is_downloaded_once(server, tmp_path):
    askdx(*TRAIN, tmp_path / "model")
    askdx(*TRAIN, tmp_path / "model")
    assert server.requests == ["/a/b/train%20set.json"]


def test_a_changed_download_is_refused_and_not_kept(server, tmp_path):
    server.content = CONTENT.replace(b"flu", b"flo")
    assert "checksum is wrong" in refusal(*TRAIN, tmp_path / "model")
    assert not list((tmp_path / "cache").rglob("*.json"))


def test_a_failed_download_says_how_to_work_offline(server, tmp_path):
    server.status = 404
    assert "ASKDX_DATA" in refusal(*TRAIN, tmp_path / "model")


def test_the_hashes_are_those_of_the_published_files(datasets):
    for name, files in catalog.DATASETS.items():
        for file, digest, _ in files:
            assert hashlib.sha256((datasets / name / file).read_bytes()).hexdigest() == digest
