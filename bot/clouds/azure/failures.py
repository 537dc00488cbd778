"""Turns Azure's failures into the core's errors, keeping Azure's message and dropping what may be secret."""

import re
from typing import Any, Final
from urllib.parse import unquote, urlsplit

from azure.core.rest import HttpResponse

from bot.clouds.azure.bodies import dig
from bot.clouds.azure.passwords import without_passwords
from bot.core.errors import AccessDenied, Conflict, PoolwardenError, Refused, TemporaryError, Throttled

LONGEST_MESSAGE: Final = 600

_VERBS: Final = {"GET": "read", "PUT": "write", "PATCH": "write", "DELETE": "delete"}
_NO_SUCH_SCOPE: Final = {"ResourceGroupNotFound", "SubscriptionNotFound", "InvalidSubscriptionId"}
_OVERLAP = re.compile(
    r"^(Conflict|EtagMismatch|OperationPreempted)\b|concurrent|in.?progress|not an active", re.IGNORECASE
)
_DENIED_ACTION = re.compile(
    r"(?:not have (?:authorization|permission)) to perform action(?:\(s\))? '([^']+)'"
)
_SIGN_IN_CODE = re.compile(r"AADSTS(\d{4,8})\b")
_SIGN_IN_REMEDIES: Final = {
    ("70021", "70025", "700211", "700212", "700213"): (
        "No federated credential matches the token. Check its issuer, subject and audience."
    ),
    ("700024",): "The federated token has expired. Have AZURE_FEDERATED_TOKEN_FILE renewed.",
    ("7000215",): "The client secret is wrong. Set AZURE_CLIENT_SECRET to its value, not its id.",
    ("7000222",): "The client secret has expired. Make a new one.",
    ("700016",): "The tenant has no such application. Check AZURE_CLIENT_ID and AZURE_TENANT_ID.",
    ("90002", "900023"): "There is no such tenant. Check AZURE_TENANT_ID.",
    ("50076", "50173", "70043", "700082"): "The session has ended. Run `az login`.",
}


class NotFound(PoolwardenError):
    """The resource is absent from a resource group that exists."""


class NoSuchScope(PoolwardenError):
    """The subscription or the resource group doesn't exist."""


class NotRegistered(PoolwardenError):
    """The subscription has never used this resource provider, so it holds none of its resources."""


def describe_error(error: Any) -> str:
    """An ARM error or instance-view status as one line."""
    code = str(dig(error, "code") or "").removeprefix("ProvisioningState/failed").lstrip("/")
    details = dig(error, "details")
    messages = [
        dig(error, "message"),
        dig(details[0], "message") if isinstance(details, list) and details else None,
    ]
    message = without_passwords(" ".join(dict.fromkeys(str(text) for text in messages if text)))
    # A failed extension quotes its script's output, and a blob's URL carries its key.
    message = re.split(r"\[stdout\]|\[stderr\]|Error message:", message)[0]
    message = re.sub(r"(https?://[^\s?]+)\?\S+", r"\1", " ".join(message.split()))
    return ": ".join(filter(None, (code, message)))[:LONGEST_MESSAGE] or "Azure gave no reason"


def sign_in_error(output: str) -> AccessDenied:
    """azure-identity's message quotes whatever each of its sources printed, so only the code is repeated."""
    match = _SIGN_IN_CODE.search(output)
    if match is None:
        return AccessDenied(
            "No Azure credential gave a token. Run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID "
            "and a secret or federated token file."
        )
    remedies = (remedy for codes, remedy in _SIGN_IN_REMEDIES.items() if match[1] in codes)
    remedy = next(remedies, "Look the code up at https://login.microsoftonline.com/error.")
    return AccessDenied(f"Microsoft Entra ID refused the sign-in ({match[0]}). {remedy}")


def action_for(method: str, url: str) -> str:
    """The role action that a request needs: its resource types without their names, then a verb."""
    namespace, *parts = unquote(urlsplit(url).path).rpartition("/providers/")[2].split("/")
    return "/".join([namespace, *parts[::2], _VERBS.get(method, "action")])


def retry_after(response: HttpResponse) -> float:
    text = response.headers.get("Retry-After", "")
    return float(text) if text.isdecimal() else 0.0


def error_for(response: HttpResponse) -> PoolwardenError:
    request, status = response.request, response.status_code
    error = _error_in(response)
    code, reason = dig(error, "code"), describe_error(error).rstrip(".")
    action = action_for(request.method, request.url)
    if status == 401:
        return AccessDenied(f"Azure rejected the credentials ({reason}). Sign in again, or renew them.")
    if status == 403 and code != "RequestDisallowedByPolicy":
        named = _DENIED_ACTION.search(str(dig(error, "message")))
        return AccessDenied(f"Azure denied access. Grant {named[1] if named else action}. {reason}.")
    if status == 429:
        return Throttled(f"Azure is throttling {action} ({reason}).", retry_after(response))
    if status >= 500 or status == 408:
        return TemporaryError(f"Azure answered {action} with HTTP {status} ({reason}).")
    if code in _NO_SUCH_SCOPE:
        return NoSuchScope(f"{reason}. Check the spec's subscription and resourceGroup.")
    if code == "MissingSubscriptionRegistration":
        return NotRegistered(f"{reason}. Register it with `az provider register`.")
    if request.method == "GET":
        # A 404 that isn't in ARM's format is a proxy's, and says nothing of the resource.
        kind = NotFound if status == 404 and code else PoolwardenError
        return kind(f"Azure answered {action} with HTTP {status} ({reason}).")
    if status in (404, 412) or _OVERLAP.search(reason):
        return Conflict(f"The resource changed since it was read ({reason}).")
    return Refused(f"{reason}.")


def denied_action(error: PoolwardenError) -> str | None:
    """The action that `error_for` said to grant, without Azure's own words."""
    match = re.match(r"Azure denied access\. Grant (.+?)\. ", str(error))
    return match[1] if match else None


def _error_in(response: HttpResponse) -> Any:
    """AKS sends some errors without the usual wrapper."""
    try:
        body = response.json()
    except ValueError:
        return None
    return dig(body, "error") or body
