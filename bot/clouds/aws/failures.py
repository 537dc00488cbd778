"""Turns the SDK's exceptions into the core's errors, with a remedy and without secrets."""

import re
from collections.abc import Mapping
from typing import Any

from botocore import exceptions as sdk

from bot.core.errors import AccessDenied, Conflict, PoolwardenError, Refused, TemporaryError, Throttled

_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
_BAD_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_THROTTLED = {"Throttling", "ThrottlingException", "RequestLimitExceeded", "TooManyRequestsException"}
_CONFLICTS = {
    "AlreadyExists",
    "InstanceRefreshInProgress",
    "InvalidLaunchTemplateName.AlreadyExistsException",
    "ResourceInUse",
    "ResourceInUseException",
    "ScalingActivityInProgress",
}
_NO_CREDENTIALS = (
    sdk.NoCredentialsError,
    sdk.PartialCredentialsError,
    sdk.CredentialRetrievalError,
    sdk.TokenRetrievalError,
    sdk.SSOError,
)
_NO_ANSWER = (sdk.ConnectionError, sdk.HTTPClientError, sdk.IncompleteReadError)
_LONGEST_QUOTE = 500


def is_absence(error: Exception) -> bool:
    """Whether AWS said that the thing asked about doesn't exist."""
    if not isinstance(error, sdk.ClientError):
        return False
    code, message = _code_and_message(error)
    if code == "ValidationError":
        return "No managed instance found" in message
    if code in ("TargetGroupNotFound", "LoadBalancerNotFound"):
        return True
    return code.endswith(
        ("NotFound", "NotFoundException", ".Malformed", ".MalformedException", "Unavailable")
    ) and (code.startswith(("Invalid", "Resource")))


def translate(error: Exception, action: str, place: str, request: Mapping[str, Any]) -> PoolwardenError:
    call = f"{action} in {place}"
    if isinstance(error, sdk.ClientError):
        return _from_answer(error, action, place, request)
    if isinstance(error, _NO_CREDENTIALS):
        # The SDK's text may hold the output of a credential process.
        return AccessDenied(
            f"No usable AWS credentials for {call} ({type(error).__name__}). "
            "Set AWS_PROFILE or the SDK's other variables, or sign in again."
        )
    if isinstance(error, sdk.ParamValidationError):
        return Refused(f"{call} can't be sent: {_quote(str(error), request)} Correct the pool's spec.")
    if isinstance(error, sdk.BotoCoreError | ValueError) and not isinstance(error, _NO_ANSWER):
        return PoolwardenError(
            f"The AWS SDK can't make {call}: {_quote(str(error), request)} "
            "Check the region and the AWS_* environment."
        )
    # A parser's error quotes the body, which may hold user data, so only its kind is given.
    return TemporaryError(f"{call} got no whole answer ({type(error).__name__}). It will be tried again.")


def _from_answer(
    error: sdk.ClientError, action: str, place: str, request: Mapping[str, Any]
) -> PoolwardenError:
    code, message = _code_and_message(error)
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
    call = f"{action} in {place}"
    if code in _THROTTLED or status == 429:
        return Throttled(f"AWS throttled {call}. It will be tried again.")
    if code in _BAD_CREDENTIALS or (status == 401 and code not in _DENIED):
        # A signature error echoes the request, session token included.
        return AccessDenied(f"AWS rejected the credentials for {call} ({code}). Renew them.")
    if code in _DENIED or status == 403:
        return AccessDenied(_denial(message, action, place))
    said = f"{code}: {_quote(message, request)}"
    if status >= 500 or status == 408:
        return TemporaryError(f"{call} failed ({said}) It will be tried again.")
    if code in _CONFLICTS:
        return Conflict(f"{call} clashed with another change: {said}")
    kind = PoolwardenError if is_read(action) else Refused
    return kind(f"AWS declined {call}: {said}")


def may_have_landed(error: PoolwardenError) -> bool:
    """Whether a write that failed like this could still have taken effect."""
    return isinstance(error, TemporaryError) and not isinstance(error, Throttled | Conflict)


def is_read(action: str) -> bool:
    return action.partition(":")[2].startswith(("Describe", "List", "Get", "Lookup", "AssumeRole"))


def _denial(message: str, action: str, place: str) -> str:
    if "not authorized to use launch template" in message:
        action = "ec2:RunInstances, ec2:CreateTags or iam:PassRole for the launch template"
    elif named := re.search(r"to perform: ([\w-]+:\w+)", message):
        action = named[1]
    return f"AWS denied {action} in {place}. Grant it to the identity that poolwarden runs as."


def _code_and_message(error: sdk.ClientError) -> tuple[str, str]:
    details = error.response.get("Error", {})
    return details.get("Code") or "no code", details.get("Message") or ""


def _quote(message: str, request: Mapping[str, Any]) -> str:
    if user_data := request.get("LaunchTemplateData", {}).get("UserData"):
        message = message.replace(user_data, "[user data]")
    message = re.sub(r"[A-Za-z0-9+/]{80,}=*", "[encoded data]", message)
    return " ".join(message.split())[:_LONGEST_QUOTE].rstrip(".") + "."
