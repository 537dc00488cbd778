"""Keeps every test on loopback, away from the developer's credentials and Git configuration."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")

# With several SDKs loaded, the default thresholds spend much of the run collecting.
gc.set_threshold(50_000)

NOWHERE = "http://127.0.0.1:9"
KEPT = ("POOLWARDEN_RECORDINGS", "POOLWARDEN_SERVICES")
AMBIENT = ("AWS_", "AZURE_", "GITHUB_", "GH_", "GIT_", "KUBE", "POOLWARDEN_")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(AMBIENT) and name not in KEPT:
                patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": NOWHERE,
            "AWS_MAX_ATTEMPTS": "1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "POOLWARDEN_AZURE_ENDPOINT": NOWHERE,
            "KUBECONFIG": os.devnull,
            "NO_PROXY": "127.0.0.1,localhost",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TEST_FSYNC": "0",  # No test's repository has to survive a power cut.
            "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")),
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def recordings():
    folder = os.environ.get("POOLWARDEN_RECORDINGS")
    if not folder:
        pytest.skip("set POOLWARDEN_RECORDINGS to the folder of recorded AWS and Azure responses")
    return Path(folder)


@pytest.fixture(scope="session")
def service_program():
    """The path of a real program such as gitea. Its absence fails the test: these never skip."""

    def find(name):
        folder = Path(os.environ.get("POOLWARDEN_SERVICES", Path(__file__).parent.parent / ".services"))
        program = folder / "bin" / name
        assert program.exists(), f"{program} is missing; `make test-services` installs it"
        return program

    return find


@pytest.fixture
def rig(tmp_path):
    from tests.support.rig import running_rig

    with running_rig(tmp_path) as running:
        yield running
