"""One endpoint for every AWS service, region and account. A request's signature says which is meant."""

import base64
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from bot.sandbox.aws import attachments, autoscaling, balancing, ec2, eks, ssm
from bot.sandbox.aws.cloudtrail import CloudTrail, role_identity
from bot.sandbox.aws.cloudwatch import Alarm, CloudWatch
from bot.sandbox.aws.envelope import Signer, failure, fault, fault_error, signer_of, xml_response
from bot.sandbox.aws.group import SimAsg
from bot.sandbox.aws.images import Ami
from bot.sandbox.aws.node_group import SimNodeGroup
from bot.sandbox.aws.recorder import Recorder
from bot.sandbox.aws.region import Region
from bot.sandbox.aws.releases import Releases
from bot.sandbox.aws.resources import (
    ARM_IMAGE,
    SUBNETS,
    X86_IMAGE,
    Quirks,
    Subnet,
    Template,
    architecture_of,
)
from bot.sandbox.aws.wire import ApiError, Json, timestamp, unflatten
from bot.sandbox.fleet import Fleet
from bot.sandbox.http import Operation, Request, Response

ACCOUNT = "123456789012"
REGION = "eu-west-1"

_QUERY_APIS = {
    "autoscaling": autoscaling.ACTIONS | attachments.ACTIONS,
    "ec2": ec2.ACTIONS,
    "elasticloadbalancing": balancing.ACTIONS,
}
_READS = ("Describe", "List", "Get", "Lookup", "AssumeRole")
_TARGET_FIELDS = (
    "AutoScalingGroupName",
    "Tags.member.1.ResourceId",
    "LaunchTemplateName",
    "LaunchTemplateId",
    "TargetGroupArn",
    "TargetGroupArns.member.1",
    "LoadBalancerName",
)


class SimulatedAws:
    name = "aws"

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.quirks = Quirks()
        self.denied: set[str] = set()
        """Actions, such as "ec2:DescribeInstances", and the ARNs of roles that can't be assumed."""
        self.credential_lifetime = 3600.0
        self._regions: dict[tuple[str, str], Region] = {}
        self._releases = Releases()
        self._accounts: dict[str, str] = {}
        self._assumed: dict[str, Json] = {}
        self.cloudtrail = CloudTrail(fleet)
        self.cloudwatch = CloudWatch(fleet)
        self._recorder = Recorder(self.cloudtrail)
        fleet.recorders.append(self._recorder.change)

    @staticmethod
    def environment(url: str) -> dict[str, str]:
        """What points the SDK at the sandbox."""
        return {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "sandbox",
            "AWS_SECRET_ACCESS_KEY": "sandbox",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def region(self, name: str = REGION, account: str = ACCOUNT) -> Region:
        if (account, name) not in self._regions:
            self._regions[account, name] = Region(self.fleet, self.quirks, account, name)
            self._regions[account, name].releases = self._releases
        return self._regions[account, name]

    def publish_image(
        self,
        id: str,
        name: str | None = None,
        age: float = 0.0,
        architecture: str = "x86_64",
        parameter: str | None = None,
    ) -> Ami:
        """In the usual region and account. For another, call this on its `region()`."""
        return self.region().publish_image(id, name, age, architecture, parameter)

    def publish_release(self, version: str) -> None:
        """EKS recommends it from now on, in every region and for all the AMI types that it can be of."""
        self._releases.published.append(version)

    def add_template(
        self,
        name: str,
        *,
        sku: str = "m5.large",
        cluster: str | None = None,
        region: str = REGION,
        account: str = ACCOUNT,
        user_data: str | None = None,
        image: str | None = None,
    ) -> Template:
        data = {
            "ImageId": image or _default_image(sku),
            "InstanceType": sku,
            "UserData": _encoded(user_data or f"#!/bin/sh\njoin-cluster {cluster}\n"),
            "SecurityGroupId": ["sg-0e5"],
            "BlockDeviceMapping": [
                {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": "80"}},
                {"DeviceName": "/dev/xvdf", "Ebs": {"SnapshotId": "snap-0d1"}},
            ],
            "MetadataOptions": {"HttpTokens": "required"},
        }
        template = self.region(region, account).add_template(name, data)
        template.cluster = cluster
        return template

    def add_asg(
        self,
        name: str,
        *,
        region: str = REGION,
        account: str = ACCOUNT,
        sku: str | Sequence[str] = "m5.large",
        subnets: Sequence[str] = SUBNETS[:2],
        count: int = 3,
        min: int = 0,
        max: int | None = None,
        tags: Mapping[str, str] | None = None,
        cluster: str | None = None,
        template: Template | None = None,
        version: str = "1",
        launch_configuration: bool = False,
        target_groups: Sequence[str] = (),
        load_balancers: Sequence[str] = (),
        grace: int = 0,
        user_data: str | None = None,
        image: str | None = None,
    ) -> SimAsg:
        """A list as `sku` makes a mixed policy. Without `template` it gets its own, of the same name."""
        home = self._with_subnets(region, account, subnets)
        first = sku if isinstance(sku, str) else sku[0]
        if launch_configuration:
            home.configurations[name] = first
            home.configured_images[name] = image or _default_image(first)
            home.configured_user_data[name] = _encoded(user_data or "")
        elif template is None:
            template = self.add_template(
                name,
                sku=first,
                cluster=cluster,
                region=region,
                account=account,
                user_data=user_data,
                image=image,
            )
        marks = {f"kubernetes.io/cluster/{cluster}": "owned"} if cluster else {}
        group = SimAsg(
            home,
            name,
            template=template,
            version=version,
            overrides=[] if isinstance(sku, str) else [{"InstanceType": each} for each in sku],
            configuration=name if launch_configuration else None,
            subnets=subnets,
            desired=count,
            min=min,
            max=_default_max(count) if max is None else max,
            tags=marks | dict(tags or {}),
            cluster=cluster,
            target_groups=target_groups,
            load_balancers=load_balancers,
            grace=grace,
        )
        return self.fleet.add(group)

    def add_eks_cluster(
        self, name: str = "prod", *, context: str | None = None, region: str = REGION, account: str = ACCOUNT
    ) -> None:
        home = self.region(region, account)
        home.clusters.setdefault(name, {})
        if context:
            home.contexts[name] = context

    def add_node_group(
        self,
        name: str,
        *,
        eks_cluster: str = "prod",
        region: str = REGION,
        account: str = ACCOUNT,
        sku: str | Sequence[str] = "m5.large",
        subnets: Sequence[str] = SUBNETS[:2],
        count: int = 3,
        min: int = 0,
        max: int | None = None,
        tags: Mapping[str, str] | None = None,
        cluster: str | None = None,
        settings: Mapping[str, Any] | None = None,
        template: Template | None = None,
        target_groups: Sequence[str] = (),
        load_balancers: Sequence[str] = (),
        image: str | None = None,
    ) -> SimNodeGroup:
        """`cluster` is a kubeconfig context. A `template` that holds an instance type overrules `sku`.

        `image` is a release version. A custom AMI comes from `template`.
        """
        home = self._with_subnets(region, account, subnets)
        self.add_eks_cluster(eks_cluster, context=cluster, region=region, account=account)
        types = [sku] if isinstance(sku, str) else sku
        defaults = {"nodeRole": f"arn:aws:iam::{account}:role/nodes"}
        if image:
            defaults["releaseVersion"] = image
        if architecture_of(types[0]) == "arm64" and not (template and "ImageId" in template.data("$Default")):
            defaults["amiType"] = "AL2023_ARM_64_STANDARD"
        return SimNodeGroup(
            home,
            eks_cluster,
            name,
            instance_types=[] if template and "InstanceType" in template.data("$Default") else types,
            settings={**defaults, **(settings or {})},
            source=(template, template.default) if template else None,
            subnets=subnets,
            desired=count,
            min=min,
            max=_default_max(count) if max is None else max,
            tags=tags,
            cluster=home.contexts.get(eks_cluster),
            target_groups=target_groups,
            load_balancers=load_balancers,
        ).register(booted=True)

    def set_alarm(
        self,
        name: str,
        state: str = "OK",
        reason: str = "",
        composite: bool = False,
        *,
        region: str = REGION,
        account: str = ACCOUNT,
    ) -> Alarm:
        """Creates it, or changes its state now. One that is created OK has been so for a day."""
        return self.cloudwatch.set_alarm(self.region(region, account), name, state, reason, composite)

    def describe(self, request: Request) -> Operation:
        signer = signer_of(request)
        if signer.service == "eks":
            found = eks.route(request)
            action, target = (found.action, found.names.get("name", "")) if found else ("Unknown", "")
            if action == "CreateNodegroup":
                target = request.json().get("nodegroupName", "")
        elif signer.service in ("cloudtrail", "ssm"):
            action, target = request.headers.get("x-amz-target", "Unknown").rpartition(".")[2], ""
        elif signer.service == "cloudwatch":
            action = request.headers.get("x-amz-target", "Unknown").rpartition(".")[2]
            target = " ".join(request.json().get("AlarmNames", ())) if action == "DescribeAlarms" else ""
        elif signer.service == "vpc-lattice":
            target = balancing.lattice_target_group(request) or ""
            action = "ListTargets" if target else "Unknown"
        else:
            action, target = request.form.get("Action", "Unknown"), self._target(signer, request.form)
        return Operation(action, not action.startswith(_READS), target)

    def handle(self, request: Request) -> Response:
        signer, action = signer_of(request), self.describe(request).name
        if not signer.key:
            return self.error(request, 401)
        region = self._signed_region(signer)
        user = {
            "type": "IAMUser",
            "arn": f"arn:aws:iam::{region.account}:user/sandbox",
            "userName": "sandbox",
        }
        identity, is_read = self._assumed.get(signer.key, user), action.startswith(_READS)
        try:
            with nullcontext() if is_read else self._recorder.call(region, identity, action, request):
                if {f"{signer.service}:{action}", request.form.get("RoleArn")} & self.denied:
                    raise fault_error(signer.service, action, 403)
                return self._dispatch(request, signer, action)
        except ApiError as error:
            return failure(signer.service, error)

    def error(self, request: Request, status: int) -> Response:
        return fault(signer_of(request).service, self.describe(request).name, status)

    def _dispatch(self, request: Request, signer: Signer, action: str) -> Response:
        region = self._signed_region(signer)
        if signer.service == "eks" and (found := eks.route(request)):
            return Response.json(found.handler(region, request, found.names))
        if (signer.service, action) == ("vpc-lattice", "ListTargets"):
            return Response.json(balancing.list_targets(region, request))
        if (signer.service, action) == ("cloudtrail", "LookupEvents"):
            return Response.json(self.cloudtrail.lookup(region, request.json()))
        if (signer.service, action) == ("ssm", "GetParameters"):
            return Response.json(ssm.get_parameters(region, request.json()))
        if (signer.service, action) == ("cloudwatch", "DescribeAlarms"):
            return Response.json(self.cloudwatch.describe_alarms(region, request.json()))
        if signer.service == "sts" and action in ("AssumeRole", "GetCallerIdentity"):
            result: Json | None = self._sts(region, action, request.form)
        elif handler := _QUERY_APIS.get(signer.service, {}).get(action):
            result = handler(region, unflatten(request.form))
        else:
            raise ApiError("InvalidAction", f"The sandbox doesn't simulate {signer.service}:{action}.")
        if signer.service == "ec2":
            return xml_response(200, {f"{action}Response": result}, "item")
        return xml_response(200, {f"{action}Response": {f"{action}Result": result or {}}})

    def _sts(self, region: Region, action: str, form: Mapping[str, str]) -> Json:
        if action == "GetCallerIdentity":
            return {"Account": region.account, "Arn": f"arn:aws:iam::{region.account}:user/sandbox"}
        role = re.fullmatch(r"arn:aws:iam::(\d{12}):role/.+", form["RoleArn"])
        if role is None:
            raise ApiError("ValidationError", f"{form['RoleArn']} is invalid")
        key = f"ASIA{len(self._accounts):016}"
        self._accounts[key] = role[1]
        self._assumed[key] = role_identity(
            role[1], form["RoleArn"].rpartition("/")[2], form["RoleSessionName"]
        )
        expiry = timestamp(time.time() + self.credential_lifetime)  # The SDK judges it by the real clock.
        return {
            "Credentials": {
                "AccessKeyId": key,
                "SecretAccessKey": "sandbox",
                "SessionToken": "sandbox",
                "Expiration": expiry,
            }
        }

    def _signed_region(self, signer: Signer) -> Region:
        return self.region(signer.region or REGION, self._accounts.get(signer.key, ACCOUNT))

    def _target(self, signer: Signer, form: Mapping[str, str]) -> str:
        if "InstanceId" in form:
            group = self._signed_region(signer).group_of_instance.get(form["InstanceId"])
            return group.name if group else ""
        return next((form[field] for field in _TARGET_FIELDS if field in form), "")

    def _with_subnets(self, region: str, account: str, subnets: Sequence[str]) -> Region:
        home = self.region(region, account)
        for position, subnet in enumerate(subnets):
            home.subnets.setdefault(subnet, Subnet(home.zones[position % len(home.zones)]))
        return home


def _default_image(sku: str) -> str:
    return ARM_IMAGE if architecture_of(sku) == "arm64" else X86_IMAGE


def _default_max(count: int) -> int:
    return max(count, 10)


def _encoded(user_data: str) -> str:
    return base64.b64encode(user_data.encode()).decode()
