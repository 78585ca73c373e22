"""Named corpora, fetched from a server on the loopback interface."""

import hashlib
import io
import json
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import corpus_samples as samples
import pytest

from dst_jax.corpora import CORPORA, SPLITS, load_corpus, read_splits
from dst_jax.errors import InputError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append((self.path, start))
        # Only the last file fails, so that some of the corpus has already arrived.
        fault = self.server.faults.pop(0) if "test" in self.path and self.server.faults else None
        start = 0 if fault == "ignores ranges" else start
        content = self.server.files[self.path][start:]
        self.send_response(404 if fault == "missing" else 416 if not content else 206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut off": content[:20], "changed": content.upper()}.get(fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Points every corpus at a local server, and refuses to look up any other host."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.faults, server.requests = {}, [], []
    for name, corpus in CORPORA.items():
        downloads = tuple(
            replace(each, url=f"http://127.0.0.1:{server.server_port}{urlsplit(each.url).path}")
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
def serve(server, monkeypatch):
    """Serves made-up files in place of a corpus's, with their checksums."""

    def serve(name, make):
        downloads = []
        for download in CORPORA[name].downloads:
            path = urlsplit(download.url).path
            content = server.files.setdefault(path, make(PurePosixPath(path)))
            blob_id = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
            downloads.append(replace(download, blob_id=blob_id))
        monkeypatch.setitem(CORPORA, name, replace(CORPORA[name], downloads=tuple(downloads)))

    return serve


@pytest.fixture
def tiny_woz(serve, tmp_path):
    """Serves made-up dialogues under the names of WOZ's files, and returns them."""

    def make(path):
        turns = [{"user": f"Crêpes, {path.name}", "state": {"food": ["crêpes", "pancakes"]}}, {"user": "", "state": {}}]
        (tmp_path / path.name).write_text(json.dumps([{"id": 12 - number, "turns": turns} for number in range(12)]))
        return (tmp_path / path.name).read_bytes()

    serve("woz2", make)
    return read_splits(tmp_path)


def official_zip(path):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(f"{path.stem}/data.json", json.dumps({f"SNG{n}.json": samples.official() for n in range(3)}))
        archive.writestr(f"{path.stem}/test_dials.json", "not part of the corpus")
        if "2_3" not in path.name:
            archive.writestr(f"{path.stem}/valListFile.txt", "SNG1.json\n")
            archive.writestr(f"{path.stem}/testListFile.json", "SNG2.json\n")
    return stream.getvalue()


def test_a_corpus_is_downloaded_once_and_keeps_its_order(server, tiny_woz, tmp_path, capfd):
    assert load_corpus("woz2") == load_corpus("woz2") == tiny_woz
    assert len(server.requests) == 3
    assert len(list(tmp_path.glob("cache/woz2/*/*.array_record*"))) == 3
    assert capfd.readouterr().out == ""


def test_tasks_that_start_together_download_once(server, tiny_woz, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.StringIO())  # Threads may restore it in any order.
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(load_corpus, ["woz2"] * 3)) == [tiny_woz] * 3
    assert len(server.requests) == 3


def test_the_official_zips_are_divided_by_their_lists_and_fetched_once(server, serve):
    for name in ("multiwoz20", "multiwoz21", "multiwoz23", "multiwoz24"):
        serve(name, official_zip)
        assert load_corpus(name) == {split: [samples.booking(f"SNG{n}")] for n, split in enumerate(SPLITS)}
    assert len(server.requests) == 4


def test_multiwoz22_is_divided_by_its_folders(serve):
    serve("multiwoz22", lambda path: json.dumps([samples.multiwoz22(f"MUL{path.stem[-3:]}.json")]).encode())
    splits = load_corpus("multiwoz22")
    assert {name: len(split) for name, split in splits.items()} == {"train": 17, "dev": 2, "test": 2}
    assert splits["test"] == [samples.booking("MUL001"), samples.booking("MUL002")]


def test_every_corpus_is_a_tfds_builder():
    import tensorflow_datasets as tfds

    from dst_jax.corpora import builders

    assert {name: tfds.builder_cls(name) for name in CORPORA} == builders.BUILDERS


@pytest.mark.parametrize(
    ("faults", "starts"), [(["cut off", "cut off"], [0, 20, 40]), (["cut off", "ignores ranges"], [0, 20])]
)
def test_a_dropped_connection_is_taken_up_where_it_stopped(server, tiny_woz, faults, starts):
    server.faults = list(faults)
    assert load_corpus("woz2") == tiny_woz
    assert [start for path, start in server.requests if "test" in path] == starts


@pytest.mark.parametrize(
    ("fault", "cause", "kept"), [("missing", "404", 0), ("cut off", "cut off", 60), ("changed", "checksum", 0)]
)
def test_after_a_failure_only_what_is_missing_is_fetched(server, tiny_woz, tmp_path, fault, cause, kept):
    server.faults = [fault] * 3
    with pytest.raises(InputError, match=rf"woz_test_en\.json: .*{cause}.*--data"):
        load_corpus("woz2")
    assert not any(path.is_file() for path in tmp_path.glob("cache/woz2/**/*"))
    server.requests.clear()
    assert load_corpus("woz2") == tiny_woz
    assert [start for _, start in server.requests] == [kept]


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_damaged_part_is_fetched_again(server, tiny_woz, tmp_path, size):
    server.faults = ["cut off"] * 3
    with pytest.raises(InputError):
        load_corpus("woz2")
    next(tmp_path.glob("cache/downloads/*woz_test_en.json")).write_bytes(b"x" * size)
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


@pytest.mark.parametrize("name", ["multiwoz21_star", "woz2"])
@pytest.mark.slow
def test_real_files_match_their_checksums_and_load_unchanged(server, real_data, name):
    for download in CORPORA[name].downloads:
        path = urlsplit(download.url).path
        server.files[path] = (real_data / name / PurePosixPath(path).name).read_bytes()
    assert load_corpus(name) == read_splits(real_data / name)


def test_the_checksums_of_multiwoz22_are_the_published_ones(real_data):
    published = dict(line.split() for line in (real_data / "multiwoz22/blob_ids.tsv").read_text().splitlines())
    ours = {each.url[each.url.index("data/") :]: each.blob_id for each in CORPORA["multiwoz22"].downloads}
    assert ours == {path: blob_id for path, blob_id in published.items() if "dialogues" in path}
