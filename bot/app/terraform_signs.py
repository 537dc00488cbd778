"""Whether a live group looks made by Terraform. Its providers leave no mark, but modules and users do."""

import re
from typing import Final

from bot.core.model.group import Group

_TOOL: Final = re.compile(r"(?:terraform|opentofu|tofu|terragrunt)\b", re.IGNORECASE)
_MAKER_KEY: Final = re.compile(
    r"(?:managed|created|provisioned|deployed)by$|^(?:provisioner|iac|iactool|tool|automation)$"
)
_NO: Final = frozenset({"false", "no", "0"})
# What follows `terraform-` or a name_prefix: a time, then a counter.
_GENERATED: Final = re.compile(r"20[0-9]{16}[0-9a-f]{8}$")


def terraform_sign(group: Group) -> str | None:
    """As in "its tag ManagedBy"."""
    for key, value in group.tags.items():
        says_so = _TOOL.match(key.replace("_", "-")) and value.strip().lower() not in _NO
        if says_so or (_MAKER_KEY.search(re.sub("[^a-z]", "", key.lower())) and _TOOL.match(value.strip())):
            return f"its tag {key}"
    return "its generated name" if _GENERATED.search(group.name) else None
