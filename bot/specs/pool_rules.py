"""What a Pool document must satisfy across its keys, which depends on its cloud."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from bot.specs.document import Document, Fault, KeyPath
from bot.specs.pool_schema import PoolSpec
from bot.specs.scalars import shown
from bot.specs.section import fault_at, validate
from bot.specs.service_settings import RESERVED

_Breaches: TypeAlias = Iterator[tuple[KeyPath, str]]

_AWS_SKU = re.compile(r"[a-z0-9-]+\.[a-z0-9-]+", re.IGNORECASE | re.ASCII)
_AWS_SUBNET = re.compile(r"subnet-[a-z0-9-]+", re.IGNORECASE | re.ASCII)
_AZURE_SKU = re.compile(r"[\w-]+", re.ASCII)
_AZURE_SUBNET_FORM = (
    "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NETWORK/subnets/NAME"
)
_AZURE_SUBNET = re.compile(re.sub(r"\b[A-Z]+\b", "[^/ ]+", _AZURE_SUBNET_FORM), re.IGNORECASE)
_AZURE_GROUP_NAME = re.compile(r"\w[\w.-]*")
_EKS_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,62}", re.ASCII)


def check_pool(document: Document) -> tuple[PoolSpec | None, list[Fault]]:
    """The spec, or everything that is wrong with the document."""
    spec, faults = validate(PoolSpec, document)
    if spec is not None:
        faults = [fault_at(document, path, message) for path, message in _breaches(spec)]
    return None if faults else spec, faults


def _breaches(spec: PoolSpec) -> _Breaches:
    if len(spec.blocks()) != 1:
        found = "more than one location" if spec.blocks() else "no location"
        yield (), f"the pool has {found}; give exactly one of aws, azure, eks and aks"
        return
    yield from _on_aws(spec) if spec.aws or spec.eks else _on_azure(spec)
    if managed := spec.eks or spec.aks:
        for key in managed.settings or ():
            if remedy := RESERVED.get(key.casefold()):
                yield ("eks" if spec.eks else "aks", "settings", key), f"this can't be set here; {remedy}"
    if spec.rollout and spec.rollout.temporary_name:
        for message in _temporary_name(spec, spec.rollout.temporary_name):
            yield ("rollout", "temporaryName"), message


def _misfits(key: str, values: tuple[str, ...] | None, pattern: re.Pattern[str], message: str) -> _Breaches:
    for index, value in enumerate(values or ()):
        if not pattern.fullmatch(value):
            yield (key, index) if values != (value,) else (key,), f"{shown(value)} {message}"
            return


def _on_aws(spec: PoolSpec) -> _Breaches:
    yield from _misfits("sku", spec.sku, _AWS_SKU, "is not an instance type; write one such as m6i.large")
    yield from _misfits(
        "subnets", spec.subnets, _AWS_SUBNET, "is not a subnet id; list ids such as subnet-0a1"
    )


def _on_azure(spec: PoolSpec) -> _Breaches:
    yield from _misfits("sku", spec.sku, _AZURE_SKU, "is not a VM size; write one such as Standard_D4s_v5")
    yield from _misfits(
        "subnets", spec.subnets, _AZURE_SUBNET, f"is not a subnet's resource id; write {_AZURE_SUBNET_FORM}"
    )
    if len(spec.subnets or ()) > 1:
        yield ("subnets",), "an Azure pool sits in one subnet; keep one, or write a pool for each"
    if spec.aks and len(spec.sku or ()) > 1:
        yield ("sku",), "an AKS pool has one VM size; keep one, or write a pool for each"
    if spec.cloud_name and not _AZURE_GROUP_NAME.fullmatch(spec.cloud_name):
        yield ("cloudName",), f"{shown(spec.cloud_name)} is not a group's name; write the name, not its id"


def _temporary_name(spec: PoolSpec, name: str) -> Iterator[str]:
    if spec.aks:
        longest = 6 if str((spec.aks.settings or {}).get("osType")).lower() == "windows" else 12
        if len(name) > longest or not re.fullmatch(r"[a-z][a-z0-9]*", name):
            yield f"AKS won't take {shown(name)}; use up to {longest} of a-z and 0-9, a letter first"
    elif not spec.eks:
        yield "only eks and aks pools are replaced under another name; remove the key"
    elif not _EKS_NAME.fullmatch(name):
        yield f"EKS won't take {shown(name)}; use up to 63 letters and digits, with - or _ between"
    if name.casefold() == (spec.cloud_name or spec.name).casefold():
        yield f"{shown(name)} is the group's own name; choose another"
