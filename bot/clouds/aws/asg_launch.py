"""How an Auto Scaling group comes to launch other types while it keeps following the user's template."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.clouds.aws import copies, image_fit, origins, preflight, traits, type_settings
from bot.clouds.aws.asg_description import own_template, template_of
from bot.clouds.aws.origins import Source
from bot.clouds.aws.sessions import Api, Json, Writer
from bot.clouds.aws.templates import TemplateRef
from bot.core.errors import Refused
from bot.core.values import folded, merge_patch

OWN_DISTRIBUTION = {
    "OnDemandAllocationStrategy": "prioritized",
    "OnDemandBaseCapacity": 0,
    "OnDemandPercentageAboveBaseCapacity": 100,
    "SpotAllocationStrategy": "lowest-price",
    "SpotInstancePools": 17,
}
"""All On-Demand, as with a plain template. The odd number of Spot pools then has no effect, and marks the
policy as the bot's: unlike a tag, it is written in the same call and can't be stripped. Groups store it."""


@dataclass(frozen=True, slots=True)
class Launch:
    """What a group would launch from after a change."""

    source: Source
    present: list[str]
    types: list[str]
    policy: Json | None = None
    """The mixed instances policy that holds the types. None if the template does."""
    copied_because: str | None = None
    fit: type_settings.Fit = field(default_factory=type_settings.Fit)
    unchanged: bool = False
    image: str | None = None
    """The AMI that it must launch. None if that is left to the template."""

    @property
    def data(self) -> Json:
        """Of the template that it would launch from, but for the type."""
        data: Json = merge_patch(self.source.data, self.fit.edits)
        return data


def plan(api: Api, asg: Json, sku: Sequence[str] | None, image: str | None = None) -> Launch:
    """Reads only. For a group that is yet to be made, `asg` has only its LaunchTemplate."""
    ref = template_of(asg)
    if ref is None:
        raise Refused(
            f"{asg['AutoScalingGroupName']} uses a launch configuration, which can't be changed. "
            "Move it to a launch template."
        )
    source, overrides = origins.source_of(api, ref), traits.overrides(asg)
    held = (source.copy or source.version).get("LaunchTemplateData", {}).get("InstanceType")
    listed = [each.get("InstanceType") for each in overrides] or [held]
    present = list(dict.fromkeys(map(str, listed))) if all(listed) else []
    types = folded(sku or present)
    elsewhere = {each.get("InstanceType") for each in overrides if "LaunchTemplateSpecification" in each}
    if image:
        _refuse_other_images(api, _overrides_for(types, overrides), image)
    image = image or image_fit.pinned_image(source)
    booting = image_fit.fit(api, source, None if types and elsewhere.issuperset(types) else image)
    if booting.edits and not types:
        raise Refused(f"Launch template {source.name} holds no instance type to boot {image} on. Add `sku`.")
    if not types or (types == present and source.copy is None and not booting.edits):
        return Launch(source, present, present, unchanged=True, image=image)

    users_policy = None if has_own_policy(asg) else asg.get("MixedInstancesPolicy")
    chosen, wanted = (
        [each for each in part if each not in elsewhere] for part in (present if users_policy else (), types)
    )
    fit = type_settings.fit(api, source, chosen, wanted)
    in_template = types == [source.data.get("InstanceType")]
    obstacle = None if users_policy or in_template else _against_a_policy(asg, source, len(types))
    if "InstanceMarketOptions" in source.data and len(types) > 1:
        fit.problems.append(
            f"Launch template {source.name} asks for Spot or a capacity block, which AWS doesn't allow with "
            "several types. Name one type, or move that choice to a mixed instances policy."
        )
    reason = obstacle or (f"it has settings that don't suit {' or '.join(wanted)}" if fit.edits else None)
    if booting.edits:
        reason = reason or f"it doesn't give image {image}"
        fit.edits |= booting.edits
        fit.notes += booting.notes
    policy = users_policy
    if policy is None and (len(types) > 1 or not (in_template or reason)):
        policy = {"InstancesDistribution": OWN_DISTRIBUTION}
    return Launch(source, present, types, policy, reason, fit, image=image)


def _refuse_other_images(api: Api, overrides: list[Json], image: str) -> None:
    """Only the group's own template is ever copied."""
    for override in overrides:
        ref = own_template(override)
        held = [override.get("ImageId"), preflight.image_of(api, ref) or "no image" if ref else None]
        if other := next((each for each in held if each and each != image), None):
            raise Refused(
                f"The override for {override.get('InstanceType')} has a template or image of its own, which "
                f"gives {other} and not {image}. Change or remove that in the mixed instances policy, or "
                "remove `image` from the spec."
            )


def has_own_policy(asg: Json) -> bool:
    """One that a person has edited since, other than in its types, is theirs."""
    distribution = asg.get("MixedInstancesPolicy", {}).get("InstancesDistribution", {})
    return {key: value for key, value in distribution.items() if value not in ("", [])} == (
        OWN_DISTRIBUTION
    ) and all(override.keys() == {"InstanceType"} for override in traits.overrides(asg))


def notes(asg: Json, launch: Launch) -> list[str]:
    if launch.unchanged or launch.fit.problems:
        return []
    source, reason = launch.source, launch.copied_because
    said = (
        [origins.copy_note(source, reason, own_image=image_fit.IMAGE_ID in launch.fit.edits)]
        if reason
        else []
    )
    said += origins.return_notes(source, copied_again=bool(reason)) + launch.fit.notes
    if launch.policy and not traits.overrides(asg) and _overrides(asg, launch):
        holder = "overrides" if asg.get("MixedInstancesPolicy") else "a mixed instances policy"
        said.append(
            f"The group gets {holder} for {', '.join(launch.types)}, so the type in launch template "
            f"{source.name} no longer counts."
        )
    elif launch.policy is None and asg.get("MixedInstancesPolicy"):
        said.append("The mixed instances policy that poolwarden gave the group will be removed.")
    target = asg.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {})
    if set(launch.types) != set(launch.present) and (reserved := target.get("CapacityReservationIds")):
        said.append(
            f"The group still targets capacity reservation {reserved[0]}, which is for one type only."
        )
    return said


def request(writer: Writer, name: str, asg: Json, launch: Launch) -> Json:
    """What to send so that the group launches as planned. Makes the copy, if there is to be one."""
    if launch.fit.problems:
        raise Refused(" ".join(launch.fit.problems))
    ref = launch.source.ref
    if launch.copied_because:
        holds_type = launch.policy is None or "InstanceType" in launch.source.data
        ref = copies.with_type(writer, name, ref, launch.types[0] if holds_type else None, launch.fit.edits)
    return launching_from(ref, launch.policy, _overrides(asg, launch))


def launching_from(ref: TemplateRef, policy: Json | None, overrides: list[Json]) -> Json:
    if policy is None:
        return {"LaunchTemplate": ref.specification}
    template = {
        "LaunchTemplateSpecification": ref.specification,
        "Overrides": [_override_request(each) for each in overrides],
    }
    return {"MixedInstancesPolicy": policy | {"LaunchTemplate": template}}


def _against_a_policy(asg: Json, source: Source, types: int) -> str | None:
    if "InstanceMarketOptions" in source.data:
        return "it asks for Spot or a capacity block, which rules out a mixed instances policy"
    if "WarmPoolConfiguration" in asg and types == 1:
        return "the group has a warm pool, with which AWS may refuse a mixed instances policy"
    return None


def _overrides(asg: Json, launch: Launch) -> list[Json]:
    """A policy that has none gets none for a mere change of image."""
    existing = traits.overrides(asg)
    if not existing and launch.types == launch.present == [launch.source.data.get("InstanceType")]:
        return []
    return _overrides_for(launch.types, existing)


def _overrides_for(types: list[str], existing: list[Json]) -> list[Json]:
    # Weights are all or none, and a group with any weight but 1 is refused earlier.
    weight = {"WeightedCapacity": "1"} if any("WeightedCapacity" in each for each in existing) else {}
    overrides = []
    for sku in types:
        kept = [each for each in existing if each.get("InstanceType") == sku]
        overrides += kept or [{"InstanceType": sku, **weight}]
    return overrides


def _override_request(override: Json) -> Json:
    own = override.get("LaunchTemplateSpecification")
    return override | {"LaunchTemplateSpecification": TemplateRef.of(own).specification} if own else override
