"""Who made the call that a CloudTrail event records, and with what."""

import re
from typing import Final

from bot.clouds.authors import POOLWARDEN, plain
from bot.clouds.aws.sessions import Json

_CONSOLE: Final = "the console"
_TOOLS: Final = (
    # Programs come before the SDKs that they are built on, and OpenTofu before the provider that it runs.
    (r"(^|\s)poolwarden\b", POOLWARDEN),
    (r"cluster-autoscaler", "cluster-autoscaler"),
    (r"opentofu", "OpenTofu"),
    (r"pulumi", "Pulumi"),
    (r"crossplane", "Crossplane"),
    (r"terraform", "Terraform"),
    (r"eksctl", "eksctl"),
    (r"ansible", "Ansible"),
    (r"aws-cli/", "the AWS CLI"),
    (r"awspowershell", "AWS Tools for PowerShell"),
    (r"^(console|signin)\.(\w+\.)?amazonaws\.com", _CONSOLE),
    (r"^cloudformation\.amazonaws\.com", "CloudFormation"),
)
_SDK: Final = re.compile(r"boto3|botocore|aws-sdk-", re.IGNORECASE)
_SSO_ROLE: Final = re.compile(r"AWSReservedSSO_(.+)_[0-9a-f]{16}")
_GENERATED_SESSION: Final = re.compile(r"(aws-go-sdk-|aws-sdk-\w+-|botocore-session-)?\d+")


def who_called(event: Json) -> str:
    """Empty if the event doesn't say."""
    identity = event.get("userIdentity") or {}
    kind, arn = identity.get("type"), str(identity.get("arn") or "")
    if kind == "AssumedRole":
        return _role_session(identity, arn)
    if kind == "Root":
        return "the root user"
    if kind == "IAMUser" and (name := plain(identity.get("userName") or arn.rpartition("/")[2])):
        return f"IAM user {name}"
    if kind == "FederatedUser" and (name := plain(arn.rpartition("/")[2])):
        return f"federated user {name}"
    if kind == "AWSAccount" and (name := plain(identity.get("accountId"))):
        return f"account {name}"
    return plain(identity.get("invokedBy") or identity.get("userName") or arn)


def tool_used(event: Json) -> str:
    agent = str(event.get("userAgent") or "")
    for pattern, tool in _TOOLS:
        if re.search(pattern, agent, re.IGNORECASE):
            return tool
    # CloudShell's credentials come from the console too, so the agent is looked at first.
    if _SDK.search(agent) and not agent.startswith("aws-internal/"):
        return "an AWS SDK"
    return _CONSOLE if str(event.get("sessionCredentialFromConsole")).lower() == "true" else ""


def is_by_eks(event: Json) -> bool:
    return str((event.get("userIdentity") or {}).get("invokedBy")).startswith(("eks.", "eks-nodegroup."))


def _role_session(identity: Json, arn: str) -> str:
    role, _, session = arn.partition(":assumed-role/")[2].partition("/")
    if not role:
        return ""
    if role.startswith("AWSServiceRoleFor") and identity.get("invokedBy"):
        return plain(identity["invokedBy"])
    if sso := _SSO_ROLE.fullmatch(role):
        role = sso[1]
    person = (identity.get("sessionContext") or {}).get("sourceIdentity")
    if not person and not _GENERATED_SESSION.fullmatch(session):
        person = session
    return f"{plain(person)} (role {plain(role)})" if plain(person) else f"role {plain(role)}"
