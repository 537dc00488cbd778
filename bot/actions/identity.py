"""The action's credentials, put where the SDKs look for them.

An OIDC assertion lasts about five minutes and a cloud session an hour, so signing in once would strand a
long rollout. Both SDKs read a token file again when they renew a session; here those files are kept fresh.
"""

import json
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from typing import Final
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from bot.actions.kubelogin import install_kubelogin
from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError

AWS_AUDIENCE: Final = "sts.amazonaws.com"
AZURE_AUDIENCE: Final = "api://AzureADTokenExchange"
RENEW_EVERY: Final = 60.0

_VARIABLES: Final = {
    "token": "GITHUB_TOKEN",
    "app-id": "GITHUB_APP_ID",
    "app-private-key": "GITHUB_APP_PRIVATE_KEY",
    "notify-urls": "POOLWARDEN_NOTIFY_URLS",
    "prometheus-url": "POOLWARDEN_PROMETHEUS_URL",
    "prometheus-token": "POOLWARDEN_PROMETHEUS_TOKEN",
}
_FILES: Final = {"kubeconfig": "KUBECONFIG", "signing-key": "POOLWARDEN_SIGNING_KEY_FILE"}
# The SDK would prefer any of these to the role that was asked for.
_OTHER_AWS: Final = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE")
_ATTEMPTS: Final = 3


@contextmanager
def signed_in(
    inputs: Mapping[str, str], environ: MutableMapping[str, str], renew_every: float = RENEW_EVERY
) -> Iterator[None]:
    """An input that is left out leaves what earlier steps put in the environment."""
    environ.update({variable: inputs[name] for name, variable in _VARIABLES.items() if name in inputs})
    with tempfile.TemporaryDirectory(prefix="poolwarden-", dir=environ.get("RUNNER_TEMP")) as name:
        folder = Path(name)  # Only its owner may enter it.
        for key in _FILES.keys() & inputs.keys():
            environ[_FILES[key]] = _private_file(folder / key, inputs[key])
        if version := inputs.get("kubelogin"):
            install_kubelogin(version, folder / "bin")
            environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{environ.get('PATH', os.defpath)}"
        files = dict([*_aws(inputs, environ, folder), *_azure(inputs, environ, folder)])
        for audience, file in files.items():
            _renew(environ, audience, file)
        done = threading.Event()
        renewer = threading.Thread(target=_keep_fresh, args=(dict(environ), files, done, renew_every))
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()


def _private_file(file: Path, text: str) -> str:
    """OpenSSH refuses a key that others may read, that has carriage returns, or that lacks a last newline."""
    file.touch(mode=0o600)
    file.write_text(text.replace("\r\n", "\n") + "\n", errors="surrogateescape")
    return str(file)


def _aws(
    inputs: Mapping[str, str], environ: MutableMapping[str, str], folder: Path
) -> Iterator[tuple[str, Path]]:
    if role := inputs.get("aws-role"):
        for name in _OTHER_AWS:
            environ.pop(name, None)
        environ.update(
            AWS_ROLE_ARN=role,
            AWS_ROLE_SESSION_NAME=f"poolwarden-{environ.get('GITHUB_RUN_ID', 'action')}",
            AWS_WEB_IDENTITY_TOKEN_FILE=str(folder / "aws"),
        )
        yield AWS_AUDIENCE, folder / "aws"


def _azure(
    inputs: Mapping[str, str], environ: MutableMapping[str, str], folder: Path
) -> Iterator[tuple[str, Path]]:
    if client := inputs.get("azure-client-id"):
        if "azure-tenant-id" not in inputs:
            raise PoolwardenError("The input azure-client-id needs azure-tenant-id as well. Add it.")
        environ.update(
            AZURE_CLIENT_ID=client,
            AZURE_TENANT_ID=inputs["azure-tenant-id"],
            AZURE_FEDERATED_TOKEN_FILE=str(folder / "azure"),
            # No falling back on the runner's own identity.
            AZURE_TOKEN_CREDENTIALS="WorkloadIdentityCredential",
        )
        environ.setdefault("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com/")  # for kubelogin
        yield AZURE_AUDIENCE, folder / "azure"


def _keep_fresh(
    environ: Mapping[str, str], files: Mapping[str, Path], done: threading.Event, pause: float
) -> None:
    while not done.wait(pause):
        for audience, file in files.items():
            with suppress(PoolwardenError, OSError):  # The last one is good for several more tries.
                _renew(environ, audience, file)


def _renew(environ: Mapping[str, str], audience: str, file: Path) -> None:
    draft = file.with_suffix(".new")  # So that no reader sees half a token.
    draft.write_text(_assertion(environ, audience))
    draft.replace(file)


def _assertion(environ: Mapping[str, str], audience: str) -> str:
    url, bearer = (environ.get(f"ACTIONS_ID_TOKEN_REQUEST_{part}") for part in ("URL", "TOKEN"))
    if not (url and bearer):
        raise AccessDenied(
            "This job may not ask for an OIDC token. Add id-token: write to its permissions; "
            "a pull request from a fork never gets it."
        )
    request = Request(f"{url}{'&' if '?' in url else '?'}{urlencode({'audience': audience})}")
    request.add_unredirected_header("Authorization", f"Bearer {bearer}")
    for _ in range(_ATTEMPTS):
        try:
            with urlopen(request, timeout=10) as answer:
                return str(json.load(answer)["value"])
        except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
            cause = f"status {error.code}" if isinstance(error, HTTPError) else type(error).__name__
    raise TemporaryError(f"GitHub gave no OIDC token for {audience} ({cause}). Run the job again.")
