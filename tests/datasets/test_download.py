"""Downloads, from a loopback server that each test starts."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from suite_files import write_file

from unshift.datasets import SUITES, DataWarning, MissingDataError, data_folder, download, load_suite

DIGITS = "digits/USPS_vs_MNIST.mat"


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requested.append(self.path)

    def log_message(self, *_):
        pass

    def copyfile(self, source, outputfile):
        outputfile.write(source.read(self.server.bytes_sent))


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serves made-up `digits` (SHA-256) and `imageclef` (git ids) at their published paths."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        server.requested, server.bytes_sent, server.files = [], -1, {}
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("UNSHIFT_DATA", str(tmp_path / "data"))
        for file in [DIGITS, *(domain.file for domain in SUITES["imageclef"].domains.values())]:
            write_file(tmp_path / file)
            served = tmp_path / "served" / download.url(file).removeprefix(f"{download.HOST}/")
            served.parent.mkdir(parents=True, exist_ok=True)
            server.files[file] = (tmp_path / file).rename(served)
            content = served.read_bytes()
            blob = hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()
            checksum = (
                f"sha256:{hashlib.sha256(content).hexdigest()}" if file == DIGITS else f"git-blob:{blob}"
            )
            monkeypatch.setitem(download.CHECKSUMS, file, checksum)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def files_kept():
    return [path for path in data_folder().rglob("*") if path.is_file()]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "files", "tasks"), [("digits", 1, 2), ("imageclef", 3, 6)])
def test_files_are_downloaded_once_with_progress(server, capsys, name, files, tasks):
    assert len(load_suite(name)) == len(load_suite(name)) == tasks
    assert len(server.requested) == len(files_kept()) == files
    assert "100%" in capsys.readouterr().err


def test_git_ids_are_computed_as_git_does(tmp_path, monkeypatch):
    (tmp_path / "hello").write_bytes(b"hello\n")
    monkeypatch.setitem(download.CHECKSUMS, "hello", "git-blob:ce013625030ba8dba906f756967f9e9ca394464a")
    assert download.has_checksum_of("hello", tmp_path / "hello")


@pytest.mark.parametrize("name", ["digits", "imageclef"])
def test_a_wrong_checksum_keeps_nothing(server, name):
    for served in server.files.values():
        served.write_bytes(served.read_bytes() + b"!")
    with pytest.raises(MissingDataError, match="checksum is wrong"):
        load_suite(name)
    assert not files_kept()


def test_a_download_cut_short_keeps_nothing_and_is_tried_again(server):
    server.bytes_sent = 100
    with pytest.raises(MissingDataError, match="download failed"):
        load_suite("digits")
    assert not files_kept()
    server.bytes_sent = -1
    assert len(load_suite("digits")) == 2


def test_a_file_that_the_server_lacks_costs_only_its_tasks(server):
    server.files["imageclef/imageclef-c-resnet50-noft.mat"].unlink()
    with pytest.warns(DataWarning, match="(?s)only 2 of 6.*404"):
        assert [task.name for task in load_suite("imageclef")] == ["imagenet>pascal", "pascal>imagenet"]


def test_offline_says_which_file_to_put_where_after_one_attempt(server, monkeypatch):
    server.shutdown()
    server.server_close()
    attempts = []
    real = download._download
    monkeypatch.setattr(download, "_download", lambda *arguments: (attempts.append(1), real(*arguments)))
    with pytest.raises(MissingDataError, match="could not be reached") as error:
        load_suite("imageclef")
    for domain in SUITES["imageclef"].domains.values():
        assert f"{data_folder() / domain.file}: save {download.url(domain.file)}" in str(error.value)
    assert len(attempts) == 1


def test_a_read_only_folder_is_used_as_it_is(server):
    load_suite("imageclef")
    (data_folder() / "imageclef/imageclef-p-resnet50-noft.mat").unlink()
    server.requested.clear()
    folders = [data_folder() / "imageclef", data_folder()]
    try:
        for folder in folders:
            folder.chmod(0o555)
        with pytest.warns(DataWarning, match="read-only"):
            assert len(load_suite("imageclef")) == 2
        with pytest.raises(MissingDataError, match="read-only"):
            load_suite("digits")
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert not server.requested


def test_downloads_can_be_turned_off(server):
    with pytest.raises(MissingDataError, match="downloads are off"):
        load_suite("digits", download=False)
    assert not server.requested


def test_every_published_file_has_a_checksum():
    made_locally = ("fields/", "pie-rebuilt/", "office31-resnet50/", "office-caltech-resnet50/")
    files = {domain.file for suite in SUITES.values() for domain in suite.domains.values()}
    assert {file for file in files if not file.startswith(made_locally)} == set(download.CHECKSUMS)


def test_the_default_folder_is_the_users_cache(monkeypatch):
    monkeypatch.delenv("UNSHIFT_DATA")
    assert "unshift" in data_folder().parts and "cache" in str(data_folder()).lower()
