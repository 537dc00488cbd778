"""The one call of Systems Manager that concerns images."""

import base64
import re

from bot.sandbox.aws.envelope import fault_error
from bot.sandbox.aws.region import Region
from bot.sandbox.aws.wire import ApiError, Json


def get_parameters(region: Region, request: Json) -> Json:
    names = request["Names"]
    if not 1 <= len(names) <= 10:
        raise ApiError("ValidationException", "Member must have length between 1 and 10.")
    if region.parameters.denied.intersection(names):
        raise fault_error("ssm", "GetParameters", 403)
    found, invalid = [], []
    for asked in sorted(names):
        name, selector = re.findall(r"^(.*?)(:\d+)?$", asked)[0]
        value, secure = region.parameter(asked), name in region.parameters.secure
        if value is None:
            invalid.append(asked)
            continue
        if secure and not request.get("WithDecryption"):
            value = base64.b64encode(value.encode()[::-1]).decode()
        found.append(
            {
                "Name": name,
                "Type": "SecureString" if secure else "String",
                "Value": value,
                "ARN": f"arn:aws:ssm:{region.name}:{region.account}:parameter/{name.lstrip('/')}",
                **({"Selector": selector} if selector else {}),
            }
        )
    return {"Parameters": found, "InvalidParameters": invalid}
