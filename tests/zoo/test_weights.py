"""Finding, checking and downloading weights. The only server is our own, on loopback."""

import hashlib
import pickle
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import edgesight as es
import pytest
import toy_models as toys
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.torch_file import read_tensors
from edgesight.zoo.weights import cached_path
from support import assert_identical

CONTENT = toys.ssd().SerializeToString()
DAMAGED = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "HTML page": b"\n<!DOCTYPE html><html>Sign in</html>",
    "cut short": CONTENT[: len(CONTENT) // 2],
    "empty": b"",
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    state = SimpleNamespace(content=CONTENT, status=200, promised=None, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(state.promised or len(state.content)))
            self.end_headers()
            self.wfile.write(state.content)

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    state.url = f"http://127.0.0.1:{server.server_port}/toy.onnx"
    pinned = f'url = "{state.url}"\nsha256 = "{hashlib.sha256(CONTENT).hexdigest()}"'
    state.manifest = toys.save(tmp_path, toys.ssd(), weights=pinned)
    (tmp_path / "toy.onnx").unlink()
    state.cached = tmp_path / "home/cache/weights/toy/toy.onnx"
    state.stop = lambda: (server.shutdown(), server.server_close())
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield state
    state.stop()


def test_downloads_once(site, photo):
    assert_identical(*(es.Detector(site.manifest).detect(photo) for _ in range(2)))
    assert (site.requests, site.cached.read_bytes()) == (1, CONTENT)


@pytest.mark.parametrize("cause", DAMAGED)
def test_the_cache_mends_itself(cause, site):
    site.cached.parent.mkdir(parents=True)
    site.cached.write_bytes(DAMAGED[cause])
    es.Detector(site.manifest)
    assert site.cached.read_bytes() == CONTENT


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_of_the_users_is_named_and_left_alone(cause, site, tmp_path, monkeypatch):
    path = tmp_path / "mine/toy.onnx"
    path.parent.mkdir()
    path.write_bytes(DAMAGED[cause])
    monkeypatch.setenv("EDGESIGHT_MODELS", str(path.parent))
    with pytest.raises(es.ModelError, match=f"mine/toy.onnx: .*{cause}"):
        es.Detector(site.manifest)
    assert (site.requests, path.read_bytes()) == (0, DAMAGED[cause])


@pytest.mark.parametrize("cause", DAMAGED)
def test_damage_is_named_without_a_hash_too(cause, tmp_path):
    manifest = toys.save(tmp_path, toys.ssd())
    (tmp_path / "toy.onnx").write_bytes(DAMAGED[cause])
    with pytest.raises(es.ModelError, match=f"toy.onnx: .*{cause}"):
        es.Detector(manifest)


@pytest.mark.parametrize("fault", ["login page", "cut connection", "404", "no network", "no home"])
def test_a_failed_download_says_what_to_get_and_where_to_put_it(fault, site, tmp_path):
    if fault == "login page":
        site.content = DAMAGED["HTML page"]
    elif fault == "cut connection":
        site.content, site.promised = DAMAGED["cut short"], len(CONTENT)
    elif fault == "404":
        site.status = 404
    elif fault == "no network":
        site.stop()
    else:
        (tmp_path / "home").write_text("a file, so that even root cannot write below it")
    with pytest.raises(es.ModelError) as caught:
        es.Detector(site.manifest)
    assert site.url in str(caught.value) and str(site.cached) in str(caught.value)
    assert not site.cached.exists()


def test_local_weights_need_no_home(site, tmp_path, monkeypatch, photo):
    (tmp_path / "home").write_text("not a folder")
    (tmp_path / "toy.onnx").write_bytes(CONTENT)
    assert len(es.Detector(site.manifest).detect(photo)) > 0
    assert site.requests == 0


def test_a_user_with_no_home_can_list_and_find_models(monkeypatch):
    def unknown_user(_):
        raise KeyError

    for variable in ("HOME", "EDGESIGHT_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("pwd.getpwuid", unknown_user)
    assert cached_path(find_manifest("yunet-s")).is_relative_to("/nonexistent")


def test_compiled_bundles_are_cached_checked_and_renewed(site, tmp_path, photo):
    first = es.Detector(site.manifest).detect(photo)
    (cached,) = (tmp_path / "home/cache/bundles").iterdir()
    whole, written = cached.read_bytes(), cached.stat().st_ino
    es.Detector(site.manifest)
    assert cached.stat().st_ino == written
    cached.write_bytes(whole[:-9])
    assert_identical(es.Detector(site.manifest).detect(photo), first)
    assert cached.read_bytes() == whole
    site.manifest.write_text(site.manifest.read_text() + "[thresholds]\nscore = 0.9\n")
    assert es.Detector(site.manifest).score_threshold == 0.9


def test_a_checkpoint_may_hold_only_tensors():
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.len, which is not a tensor"):
        read_tensors(pickle.dumps(len))
