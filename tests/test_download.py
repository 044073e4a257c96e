"""Downloads, from a server on loopback."""

import hashlib
import socket
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

import sixpt
from sixpt import SixptError
from sixpt.formats import registry
from sixpt.formats.registry import Source, fetch

CONTENT = b"0 1.5\n1 2.5\n"
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SIXPT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "data"


@pytest.fixture
def served(tmp_path):
    """The address of a file, and the list of requests made."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    (tmp_path / "v.txt").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v.txt", requests
        server.shutdown()


def test_a_file_is_downloaded_once(folder, served):
    url, requests = served
    for _ in range(2):
        fetch(["data:set/v.txt", "not a file"], {"set/v.txt": Source(url, CHECKSUM)})
    assert (folder / "set" / "v.txt").read_bytes() == CONTENT
    assert requests == ["/v.txt"]


def test_a_wrong_download_is_not_kept(folder, served):
    with pytest.raises(SixptError, match="checksum is wrong"):
        fetch(["data:v.txt"], {"v.txt": Source(served[0], "0" * 64)})
    assert not list(folder.iterdir())


def test_a_changed_file_is_refused_and_left_alone(folder, served):
    folder.mkdir()
    (folder / "v.txt").write_bytes(CONTENT[:6])
    with pytest.raises(SixptError, match="differs from the published file"):
        fetch(["data:v.txt"], {"v.txt": Source(served[0], CHECKSUM)})
    assert (folder / "v.txt").read_bytes() == CONTENT[:6]
    assert served[1] == []


def test_with_no_network_and_no_data_the_files_are_listed(folder, monkeypatch):
    with socket.socket() as ours:  # bound but not listening, so it refuses connections
        ours.bind(("127.0.0.1", 0))
        host = f"http://127.0.0.1:{ours.getsockname()[1]}"
        local = {
            name: Source(f"{host}/{name}", source.sha256)
            for name, source in registry.published_files().items()
        }
        monkeypatch.setattr(registry, "published_files", lambda: local)
        with pytest.raises(SixptError) as caught:
            sixpt.load("des-y3-planck-pr4")
    message = str(caught.value)
    assert f"Put these files under {folder}, or set SIXPT_DATA" in message
    for name in ("nz_source_Y3_unblinded_02_26_21.txt", "cmb_data/HPIX1024_pixwin.txt"):
        assert f"\n  des-y3-planck-pr4/{name}\n    {host}/des-y3-planck-pr4/{name}" in message


def test_the_registry_has_the_publishers_addresses(data_folder):
    lines = [line.split("\t") for line in (data_folder / "SOURCES.tsv").read_text().splitlines()]
    listed = {
        name: Source(f"https://raw.githubusercontent.com/{repository}/{commit}/{path}", checksum)
        for name, repository, commit, path, checksum in lines
    }
    assert registry.published_files().items() <= listed.items()
