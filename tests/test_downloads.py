"""Named corpora, fetched from a server on the loopback interface."""

import hashlib
import json
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import PurePosixPath

import pytest

from dst_jax.corpora import CORPORA, load_corpus, read_splits
from dst_jax.errors import InputError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = (self.server.folder / self.path.lstrip("/")).read_bytes()
        # Only the last file fails, so that some of the corpus has already arrived.
        fault = self.server.fault if "test" in self.path else None
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut off": content[:20], "changed": content.upper()}.get(fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Points every corpus at a local server, and refuses to look up any other host."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.fault, server.requests = tmp_path / "served", None, []
    for name, corpus in CORPORA.items():
        downloads = tuple(
            replace(each, url=f"http://127.0.0.1:{server.server_port}/{PurePosixPath(each.url).name}")
            for each in corpus.downloads
        )
        monkeypatch.setitem(CORPORA, name, replace(corpus, downloads=downloads))

    def loopback_only(host, *args, look_up=socket.getaddrinfo, **kwargs):
        assert host == "127.0.0.1"
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "cache"))
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def tiny_woz(server, monkeypatch):
    """Serves made-up dialogues under the names of WOZ's files, and returns them."""
    server.folder.mkdir()
    downloads = []
    for download in CORPORA["woz2"].downloads:
        name = PurePosixPath(download.url).name
        turns = [{"user": f"Crêpes, {name}", "state": {"food": ["crêpes", "pancakes"]}}, {"user": "", "state": {}}]
        content = json.dumps([{"id": 12 - number, "turns": turns} for number in range(12)]).encode()
        (server.folder / name).write_bytes(content)
        downloads.append(replace(download, blob_id=hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()))
    monkeypatch.setitem(CORPORA, "woz2", replace(CORPORA["woz2"], downloads=tuple(downloads)))
    return read_splits(server.folder)


def test_a_corpus_is_downloaded_once_and_keeps_its_order(server, tiny_woz, tmp_path, capfd):
    assert load_corpus("woz2") == load_corpus("woz2") == tiny_woz
    assert len(server.requests) == 3
    assert len(list(tmp_path.glob("cache/woz2/*/*.array_record*"))) == 3
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("fault", "cause"), [("missing", "404"), ("cut off", "cut off"), ("changed", "checksum")])
def test_a_bad_download_leaves_nothing_behind(server, tiny_woz, tmp_path, fault, cause):
    server.fault = fault
    with pytest.raises(InputError, match=rf"woz_test_en\.json: .*{cause}.*--data"):
        load_corpus("woz2")
    assert not any(path.is_file() for path in tmp_path.glob("cache/**/*"))
    server.fault = None
    assert load_corpus("woz2") == tiny_woz


@pytest.mark.parametrize("pattern", ["*.array_record*", "dataset_info.json"])
def test_a_damaged_cache_says_what_to_delete(tiny_woz, tmp_path, pattern):
    load_corpus("woz2")
    next(tmp_path.glob(f"cache/woz2/*/{pattern}")).write_bytes(b"")
    with pytest.raises(InputError, match=r"delete .*cache/woz2"):
        load_corpus("woz2")


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'woz2'"):
        load_corpus("woz")


@pytest.mark.parametrize("name", CORPORA)
def test_real_files_match_their_checksums_and_load_unchanged(server, real_data, name):
    server.folder = real_data / name
    assert load_corpus(name) == read_splits(server.folder)
