"""What surrounds every AWS call: the signature of a request, and the form of an answer or an error."""

import re
from typing import NamedTuple

from bot.sandbox.aws.wire import ApiError, Json, to_xml
from bot.sandbox.http import Request, Response

_JSON_APIS = ("cloudtrail", "cloudwatch", "eks", "ssm", "vpc-lattice")
_JSON_FAULT_CODES = {401: "UnrecognizedClientException", 403: "AccessDeniedException"}
_QUERY_FAULT_CODES = {401: "InvalidClientTokenId", 403: "AccessDenied", 429: "Throttling"}
_FAULT_CODES = {
    "ec2": {401: "AuthFailure", 403: "UnauthorizedOperation", 429: "RequestLimitExceeded"},
    "cloudtrail": _JSON_FAULT_CODES | {429: "ThrottlingException"},
    "eks": _JSON_FAULT_CODES | {429: "TooManyRequestsException"},
    "ssm": _JSON_FAULT_CODES | {429: "ThrottlingException"},
    "vpc-lattice": _JSON_FAULT_CODES | {429: "ThrottlingException"},
}


class Signer(NamedTuple):
    key: str
    region: str
    service: str


def signer_of(request: Request) -> Signer:
    """Empty for a request that isn't signed."""
    match = re.search(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/", request.headers.get("authorization", ""))
    key, region, service = match.groups() if match else ("", "", "")
    return Signer(key, region, "cloudwatch" if service == "monitoring" else service)  # As IAM names it.


def xml_response(status: int, document: Json, item: str = "member") -> Response:
    return Response(status, to_xml(document, item).encode(), {"Content-Type": "text/xml"})


def failure(service: str, error: ApiError) -> Response:
    if service in _JSON_APIS:
        return Response.json(
            {"__type": error.code, "message": str(error)}, error.status, {"x-amzn-ErrorType": error.code}
        )
    details = {"Error": {"Code": error.code, "Message": str(error)}}
    return xml_response(
        error.status, {"Response": {"Errors": details}} if service == "ec2" else {"ErrorResponse": details}
    )


def fault(service: str, action: str, status: int) -> Response:
    """How the service words the failure that an HTTP status stands for."""
    return failure(service, fault_error(service, action, status))


def fault_error(service: str, action: str, status: int) -> ApiError:
    code = _FAULT_CODES.get(service, _QUERY_FAULT_CODES).get(status, "InternalFailure")
    message = {
        401: "The security token included in the request is invalid.",
        403: f"User: sandbox is not authorized to perform: {service}:{action}",
        429: "Rate exceeded",
    }.get(status, "An internal error has occurred.")
    if status == 429 and service not in _JSON_APIS:
        status = 503 if service == "ec2" else 400  # AWS marks throttling by error code, not by 429.
    return ApiError(code, message, status)
