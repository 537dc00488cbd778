"""What `import terraform --image` can write as a group's image, and what it says where it can't."""

import glob
import re
import shlex
from typing import Final

from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.terraform.model import TerraformGroup

_ALIAS: Final = re.compile(
    r"resolve:ssm:.*|.*[:/]latest|.*galleries/[^/]+/images/[^/]+/?", re.IGNORECASE | re.DOTALL
)


def exact_image(held: TerraformGroup) -> str | None:
    reading = held.readings[IMAGE]
    image = reading.value
    return image if isinstance(image, str) and not (reading.sensitive or _ALIAS.fullmatch(image)) else None


def why_no_image(held: TerraformGroup, group: Group) -> str | None:
    if exact_image(held):
        return None
    reading = held.readings[IMAGE]
    if reading.sensitive:
        reason = "it is marked sensitive"
    elif isinstance(reading.value, str):
        reason = f"{' '.join(reading.value.split())} is an alias"
    else:
        reason = "the file doesn't show one image for the group"
    # Here, an import would skip the group, as it now has a spec.
    return f"{reason}.\nTo see the exact one, run this in an empty folder:\n{_live_import(group)}"


def _live_import(group: Group) -> str:
    at = group.location
    options = {
        "region": at.region,
        "role-arn": at.role_arn,
        "subscription": at.subscription,
        "resource-group": at.resource_group,
        "name": glob.escape(group.name),
    }
    flags = (f"--{key}={value}" for key, value in options.items() if value)
    return shlex.join(
        ["poolwarden", "import", "aws" if at.region else "azure", *flags, "--image", "--dry-run"]
    )
