"""What a scale set builds its machines from: how to read that, change it, and fill it in for a new set."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Final

from bot.clouds.azure.bodies import Json, dig, dig_lower, edit_tags, network_of, primary, subnet_of
from bot.clouds.azure.bounds import Bounds, bounds_as_tags
from bot.clouds.azure.image_reference import ImageReference
from bot.clouds.azure.machines import is_flexible
from bot.clouds.azure.preflight import Placement, subnet_objections
from bot.core.errors import Refused
from bot.core.model.fields import IMAGE
from bot.core.model.secrets import FROM_ENV, SECRET_PREFIX
from bot.core.model.steps import Create, UpdateModel
from bot.core.values import digest, merge_patch

MIX: Final = "Mix"
MOST_SIZES: Final = 5
LINUX_PREFIX: Final = 58
WINDOWS_PREFIX: Final = 9
LONGEST_NAME: Final = 35
"""A Flexible machine's name has at most 44 characters, and adds nine to its set's."""


def profile_of(scale_set: Json) -> Json:
    return dig(scale_set, "properties", "virtualMachineProfile") or {}


def is_mix(scale_set: Json) -> bool:
    return dig_lower(scale_set, "sku", "name") == MIX.lower()


def is_ranked(scale_set: Json) -> bool:
    return dig_lower(scale_set, "properties", "skuProfile", "allocationStrategy") == "prioritized"


def sizes_of(scale_set: Json) -> tuple[str, ...] | None:
    if not is_mix(scale_set):
        name = dig(scale_set, "sku", "name")
        return (name,) if name else None
    sizes = dig(scale_set, "properties", "skuProfile", "vmSizes") or []
    if is_ranked(scale_set):
        sizes = sorted(sizes, key=lambda size: (size.get("rank") is None, size.get("rank")))
    return tuple(size["name"] for size in sizes) or None


def subnets_of(scale_set: Json) -> tuple[str, ...] | None:
    subnet = subnet_of(_primary_nic(profile_of(scale_set).get("networkProfile")))
    return (subnet,) if subnet else None


def placement_of(scale_set: Json) -> Placement:
    profile = profile_of(scale_set)
    addresses = dig(_primary_nic(profile.get("networkProfile")), "properties", "ipConfigurations")
    return Placement(
        region=scale_set["location"],
        zones=tuple(scale_set.get("zones") or ()),
        spot=dig_lower(profile, "priority") == "spot",
        addresses_per_node=len(addresses or ()) or 1,
    )


def os_of(profile: Json) -> str:
    """Empty where only the image could tell."""
    system = profile.get("osProfile") or {}
    named = (name for name in ("Windows", "Linux") if system.get(f"{name.lower()}Configuration") is not None)
    return str(dig(profile, "storageProfile", "osDisk", "osType") or next(named, ""))


def image_in(model: UpdateModel) -> ImageReference | None:
    """Raises Refused if it isn't an exact one."""
    return ImageReference.exact(model.extra[IMAGE]) if model.extra.get(IMAGE) else None


def model_objections(model: UpdateModel, *, mix: bool, subnets: tuple[str, ...] | None) -> Iterator[str]:
    """The problems that can be found without a request. `subnets` are the set's current ones."""
    sizes = len(model.sku or ())
    if sizes > 1 and not mix:
        yield "Only a Flexible scale set with an instance mix takes several sizes. Name one size."
    elif sizes > MOST_SIZES:
        yield f"An instance mix takes at most {MOST_SIZES} sizes, not {sizes}. Name fewer."
    if model.settings:
        yield "A scale set has no settings. Remove them from the spec."
    yield from subnet_objections(model.subnets, subnets)
    try:
        image_in(model)
    except Refused as refusal:
        yield str(refusal)


def model_patch(scale_set: Json, model: UpdateModel) -> Json:
    """Azure replaces an array whole, so every NIC is sent back with all that it has."""
    patch: Json = {}
    if model.sku and is_mix(scale_set):
        ranked = is_ranked(scale_set)
        sizes = [{"name": name} | ({"rank": rank} if ranked else {}) for rank, name in enumerate(model.sku)]
        mix = (dig(scale_set, "properties", "skuProfile") or {}) | {"vmSizes": sizes}
        patch["properties"] = {"skuProfile": mix}
    elif model.sku:
        # Capacity is left out: if Azure ignored the etag, a stale value would undo an autoscaler's change.
        tier = dig(scale_set, "sku", "tier")
        patch["sku"] = {"name": model.sku[0]} | ({"tier": tier} if tier else {})
    if model.subnets:
        network = deepcopy(profile_of(scale_set).get("networkProfile"))
        addresses = dig(_primary_nic(network), "properties", "ipConfigurations")
        if not addresses:
            raise Refused("The scale set's profile has no IP configuration to put in a subnet. Add one.")
        for address in addresses:
            address.setdefault("properties", {})["subnet"] = {"id": model.subnets[0]}
        patch.setdefault("properties", {})["virtualMachineProfile"] = {"networkProfile": network}
    if image := image_in(model):
        profile = patch.setdefault("properties", {}).setdefault("virtualMachineProfile", {})
        profile |= image.patch(profile_of(scale_set))
    return patch


def creation_body(step: Create) -> Json:
    """Raises Refused if the template can't make this scale set."""
    body: Json = _template(step)
    if len(step.model.sku or ()) > 1 and is_flexible(body):
        body["sku"] = {"name": MIX}
    if objections := list(model_objections(step.model, mix=is_mix(body), subnets=None)):
        raise Refused(" ".join(objections))
    body = dict(merge_patch(body, model_patch(body, step.model)))
    if not sizes_of(body):
        raise Refused("A new scale set needs a size. Add sku to the spec.")
    if not network_of(next(iter(subnets_of(body) or ()), "")):
        raise Refused("A new scale set needs a subnet's resource id. Add subnets to the spec.")
    body["sku"]["capacity"] = step.count
    body["tags"] = edit_tags(body.get("tags"), {**step.tags, **_bound_tags(step)})
    if system := profile_of(body).get("osProfile"):
        # Never the template's own: two sets from one template would give their machines the same names.
        system["computerNamePrefix"] = _hostname_prefix(step.name, profile_of(body))
    return body


def creation_objections(name: str, body: Json) -> Iterator[str]:
    """What Azure would refuse in the result of `creation_body`."""
    if is_flexible(body) and len(name) > LONGEST_NAME:
        yield f"A Flexible scale set's name has at most {LONGEST_NAME} characters. Shorten createAs."
    system = profile_of(body).get("osProfile")
    if system and _is_windows(profile_of(body)) and not system.get("adminPassword"):
        yield (
            "A Windows scale set needs a password. In the template's osProfile, write "
            f'"adminPassword": {{"{FROM_ENV}": "{SECRET_PREFIX}ADMIN_PASSWORD"}}, and set that variable.'
        )


def _is_windows(profile: Json) -> bool:
    """False too where only the image could tell."""
    return bool(
        dig(profile, "osProfile", "windowsConfiguration") is not None
        or dig_lower(profile, "storageProfile", "osDisk", "osType") == "windows"
        or str(dig_lower(profile, "storageProfile", "imageReference", "publisher")).startswith(
            "microsoftwindows"
        )
    )


def _template(step: Create) -> Json:
    """What `GET` adds is dropped, so that a saved answer can serve as the template."""
    body = deepcopy(dict(step.blueprint or {}))
    if not body.get("location") or not profile_of(body):
        raise Refused(
            "A new scale set needs a template with location and properties.virtualMachineProfile, as ARM "
            "spells them. Set azure.template to such a file."
        )
    for key in ("id", "name", "type", "etag", "apiVersion", "systemData"):
        body.pop(key, None)
    for key in ("provisioningState", "uniqueId", "timeCreated"):
        body["properties"].pop(key, None)
    return body


def _bound_tags(step: Create) -> dict[str, str]:
    if step.min is None and step.max is None:
        return {}
    return bounds_as_tags(Bounds(0, step.count).moved(step.min, step.max))


def _hostname_prefix(name: str, profile: Json) -> str:
    """A name that is cut ends in a hash: its own if it was generated, else one of the whole."""
    linux = "linuxConfiguration" in profile["osProfile"] or (
        dig_lower(profile, "storageProfile", "osDisk", "osType") == "linux"
    )
    longest = LINUX_PREFIX if linux else WINDOWS_PREFIX
    prefix = re.sub(r"[^a-z0-9-]", "-", name.lower())
    if prefix[0].isdigit() and not linux:
        prefix = "p" + prefix  # Windows refuses one that is all digits.
    suffix = prefix[-6:] if re.search(r"-[0-9a-f]{6}$", prefix) else digest(name.lower(), length=6)
    return prefix if len(prefix) <= longest else prefix[: longest - 6] + suffix


def _primary_nic(network: Json | None) -> Json:
    return primary(dig(network, "networkInterfaceConfigurations"))
