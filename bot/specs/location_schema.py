"""The four blocks that say where a pool's group lives."""

import posixpath
from typing import Annotated, Self

from pydantic import Field, model_validator

from bot.core.model.pool import Location, Provider
from bot.core.values import Value
from bot.specs import scalars
from bot.specs.cloud_settings import json_value
from bot.specs.document import Data
from bot.specs.section import TEXT, Incomplete, Section, reads

_region = scalars.matching(
    r"[a-z]{2,4}(?:-[a-z]+){1,3}-[0-9]{1,2}", "an AWS region", "write one such as eu-west-1", lower=True
)
_account = scalars.matching(
    r"[0-9]{12}|[0-9]{4}-[0-9]{4}-[0-9]{4}", "an AWS account id", "write all 12 digits, leading zeros too"
)
_role = scalars.matching(
    r"(?-i:arn:aws[a-z-]*:iam::[0-9]{12}:role/)[!-~]+",
    "a role's ARN",
    "write arn:aws:iam::ACCOUNT:role/NAME",
)
_template_version = scalars.matching(
    r"[1-9][0-9]*|\$?latest|\$?default", "a version", "write a number, $Latest or $Default"
)
_subscription = scalars.matching(r"[a-z0-9][a-z0-9-]*", "a subscription id", "copy it from `az account list`")
_resource_group = scalars.matching(
    r"(?:[\w().-]|[^\x00-\x7f]){1,90}(?<!\.)", "a resource group's name", "write the name alone, not its id"
)
_cluster = scalars.matching(r"[a-z0-9][\w-]{0,99}", "a cluster's name", "write the name alone, not its id")


def _version(value: Data) -> str:
    written = _template_version(value)
    return written if written.isdigit() else "$" + written.lstrip("$").capitalize()


def _settings(value: Data) -> Value:
    if not isinstance(value, dict | None):
        raise ValueError("this must be a mapping; write the service's own properties, such as maxPods: 30")
    return json_value(value or {})


def template_path(written: str) -> str:
    return posixpath.normpath(written.replace("\\", "/"))


def _template(value: Data) -> str:
    path = template_path(scalars.text(value))
    if path.split("/")[0] in ("", "..") or ":" in path:
        raise ValueError(f"{scalars.shown(path)} is outside the root; give a path such as templates/web.json")
    return path


ServiceSettings = Annotated[
    dict[str, Value] | None,
    reads(_settings, dict[str, Value]),
    Field(
        description="The service's own properties; null clears one. Needed, even if empty, to create a group."
    ),
]
NewName = Annotated[
    str | None, TEXT, Field(description="The exact name for a new group, in place of a generated one.")
]
ClusterName = Annotated[str, reads(_cluster), Field(description="The managed cluster's name.")]


class LaunchTemplate(Section):
    name: Annotated[str | None, TEXT] = Field(None, description="The launch template's name.")
    id: Annotated[str | None, TEXT] = Field(None, description="Its id, in place of the name.")
    version: Annotated[str | None, reads(_version, int | str)] = Field(
        None, description="A number, $Latest or $Default."
    )

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if (self.name is None) == (self.id is None):
            raise (ValueError if self.name else Incomplete)("this needs either name or id; give exactly one")
        return self


def _launch_template(value: Data) -> LaunchTemplate:
    return LaunchTemplate.model_validate(value if isinstance(value, dict) else {"name": scalars.text(value)})


class AwsBlock(Section):
    region: Annotated[str, reads(_region)] = Field(description="The region, such as eu-west-1.")
    account: Annotated[str | None, reads(lambda value: _account(value).replace("-", ""), str | int)] = Field(
        None, description="The account id, checked against the caller's."
    )
    role_arn: Annotated[str | None, reads(_role)] = Field(None, description="A role to assume.")
    launch_template: Annotated[LaunchTemplate | None, reads(_launch_template, str | LaunchTemplate)] = Field(
        None, description="The launch template to create the group from: its name or id."
    )
    create_as: NewName = None

    @model_validator(mode="after")
    def _role_is_in_account(self) -> Self:
        if self.account and self.role_arn and (owner := self.role_arn.split(":")[4]) != self.account:
            raise ValueError(f"roleArn is in account {owner}, but account is {self.account}; correct one")
        return self

    def location(self) -> Location:
        return Location(Provider.AWS, self.region, self.account, self.role_arn)

    def blueprint(self) -> dict[str, Value] | None:
        template = self.launch_template
        if template is None:
            return None
        return {"launchTemplate": template.name or template.id, "version": template.version}


class EksBlock(AwsBlock):
    cluster: ClusterName
    settings: ServiceSettings = None

    def location(self) -> Location:
        return Location(Provider.EKS, self.region, self.account, self.role_arn, cluster=self.cluster)

    def blueprint(self) -> dict[str, Value] | None:
        return super().blueprint() or (None if self.settings is None else {})


class _InResourceGroup(Section):
    subscription: Annotated[str, reads(_subscription)] = Field(description="The subscription's id.")
    resource_group: Annotated[str, reads(_resource_group)] = Field(description="The resource group's name.")
    create_as: NewName = None


class AzureBlock(_InResourceGroup):
    template: Annotated[str | None, reads(_template)] = Field(
        None, description="A JSON or YAML scale-set body to create the group from, as a path from the root."
    )

    def location(self) -> Location:
        return Location(Provider.AZURE, subscription=self.subscription, resource_group=self.resource_group)

    def blueprint(self) -> None:
        """It is in the file that `template` names."""


class AksBlock(_InResourceGroup):
    cluster: ClusterName
    settings: ServiceSettings = None

    def location(self) -> Location:
        return Location(
            Provider.AKS,
            subscription=self.subscription,
            resource_group=self.resource_group,
            cluster=self.cluster,
        )

    def blueprint(self) -> dict[str, Value] | None:
        return None if self.settings is None else {}
