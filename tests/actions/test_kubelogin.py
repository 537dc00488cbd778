"""The input `kubelogin`, against a stand-in for its releases."""

import hashlib
import io
import subprocess
from zipfile import ZipFile

import pytest

from bot.actions import kubelogin
from bot.actions.identity import signed_in
from bot.core.errors import PoolwardenError
from bot.sandbox.http import Network, Operation, Response


class Releases:
    name = "releases"

    def __init__(self):
        content = io.BytesIO()
        with ZipFile(content, "w") as archive:
            archive.writestr("bin/linux_arm64/kubelogin", "#!/bin/sh\necho installed\n")
        self.files = {
            "/v0.2.19/kubelogin-linux-arm64.zip": content.getvalue(),
            "/v0.2.18/kubelogin-linux-arm64.zip": content.getvalue()[:50],
        }
        self.digest = hashlib.sha256(content.getvalue()).hexdigest()

    def describe(self, request):
        return Operation(request.method, False)

    def handle(self, request):
        return Response(200, self.files[request.path]) if request.path in self.files else Response(404)

    def error(self, request, status):
        return Response(status)


@pytest.fixture
def network(monkeypatch):
    with Network() as network:
        network.releases = Releases()
        monkeypatch.setattr(kubelogin, "RELEASES", network.serve(network.releases))
        monkeypatch.setattr(kubelogin.platform, "machine", lambda: "aarch64")
        yield network


def test_it_is_on_the_path_while_the_step_runs(network, tmp_path):
    network.faults.inject(503, times=2)
    environ = {"RUNNER_TEMP": str(tmp_path), "PATH": "/bin"}
    with signed_in({"kubelogin": f"v0.2.19@sha256:{network.releases.digest}"}, environ):
        assert subprocess.run(["kubelogin"], env=environ, capture_output=True).stdout == b"installed\n"
    assert list(tmp_path.iterdir()) == []


def test_what_cannot_be_installed_names_the_cause(network, tmp_path):
    def refusal(version):
        with pytest.raises(PoolwardenError) as caught:
            kubelogin.install_kubelogin(version, tmp_path)
        return str(caught.value)

    assert "is not a version" in refusal("latest")
    assert "that was released" in refusal("9.9.9")
    assert "holds no kubelogin" in refusal("v0.2.18")
    assert f"has the digest {network.releases.digest}" in refusal(f"v0.2.19@sha256:{'0' * 64}")
    network.faults.inject(503, times=None)
    assert "status 503" in refusal("v0.2.19")
    assert list(tmp_path.iterdir()) == []
