"""Performs steps on one scale set. Each starts from a fresh read, and writes under that read's etag."""

from dataclasses import replace
from typing import Any

from azure.core.rest import HttpResponse

from bot.clouds.azure.bodies import TERMINAL_STATES, Json, Scope, dig, edit_tags, state_of
from bot.clouds.azure.bounds import (
    AUTOSCALE_SETTINGS,
    Bounds,
    bounds_as_tags,
    bounds_of,
    read_autoscale_settings,
    with_bounds,
)
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.failures import NotFound
from bot.clouds.azure.machines import (
    Machine,
    count_without_deleting,
    is_flexible,
    is_protected,
    machines_meant,
    read_machines,
    require_same_group,
)
from bot.clouds.azure.scale_set_group import refusals_of
from bot.clouds.azure.scale_set_images import gives
from bot.clouds.azure.scale_set_model import image_in, is_mix, model_objections, model_patch, subnets_of
from bot.clouds.azure.size_tags import SizeChange, corrected_tags
from bot.clouds.azure.writer import ResourceWriter, if_unchanged
from bot.core.errors import Conflict, Refused
from bot.core.model.group import Group, Health, Operation
from bot.core.model.steps import Remove, Resize, SetProtection, TagEdits, UpdateModel
from bot.core.ports.cloud import BeforeWrite


class ScaleSetExecutor:
    def __init__(self, clients: Clients, group: Group, before_write: BeforeWrite) -> None:
        self._clients = clients
        self._group = group
        self._scope = Scope.of(group.id)
        self._address = (self._scope.resource_group, group.name)
        compute = clients.compute(self._scope.subscription)
        self._scale_sets = compute.virtual_machine_scale_sets
        self._vms = compute.virtual_machine_scale_set_vms
        self._writer = ResourceWriter(clients, group.id, before_write)

    def tag(self, edits: TagEdits) -> None:
        self._write_tags(self._read_idle(), edits)

    def update_model(self, model: UpdateModel, change: SizeChange | None = None) -> None:
        body = self._read_idle(Operation.UPDATE_MODEL)
        if objections := list(model_objections(model, mix=is_mix(body), subnets=subnets_of(body))):
            raise Refused(" ".join(objections))
        if (image := image_in(model)) and gives(self._clients, body, image):
            model = replace(model, extra={})
        patch = model_patch(body, model)
        if edits := change and corrected_tags(body.get("tags") or {}, change):
            patch["tags"] = edit_tags(body.get("tags"), edits)
        if patch:
            self._writer.finish(self._patch(body, patch))

    def resize(self, step: Resize) -> None:
        setting = read_autoscale_settings(self._clients, self._scope).get(self._group.id)
        body = self._read_idle()
        count = self._checked_count(body, step)
        before = bounds_of(body, setting)
        after = self._checked_bounds(before, step, count)
        if not (setting and before and after):
            tags = {**step.tags, **(bounds_as_tags(after) if after and after != before else {})}
            self._write_count(body, count, tags)
        elif count == step.expected:
            self._write_tags(body, step.tags)  # First: the tags record the original bounds.
            self._move_bounds(setting, before, after)
        else:
            # The capacity stays within the bounds throughout, or autoscale would pick machines to delete.
            widened = before.spanning(after)
            self._move_bounds(setting, before, widened)
            self._write_count(body, count, step.tags)
            self._move_bounds(setting, widened, after)

    def remove(self, step: Remove) -> None:
        body = self._read()
        to_delete = self._present_machines(body, step.nodes)
        for machine in to_delete:
            self._check_removable(body, machine)
        if to_delete:
            ids: Any = {"instanceIds": [machine.instance_id for machine in to_delete]}
            self._writer.begin(self._scale_sets.begin_delete_instances, *self._address, ids)

    def set_protection(self, step: SetProtection) -> None:
        for machine in self._present_machines(self._read(), step.nodes):
            vm = self._read_vm(machine)
            policy = (dig(vm, "properties", "protectionPolicy") or {}) | {
                "protectFromScaleIn": step.protected
            }
            accepted = self._writer.begin(
                self._vms.begin_update,
                *self._address,
                machine.instance_id,
                {"properties": {"protectionPolicy": policy}},
                **if_unchanged(vm.get("etag")),
            )
            self._writer.finish(accepted)

    def delete(self) -> None:
        try:
            body = self._scale_sets.get(*self._address).as_dict()
        except NotFound:
            return
        if state_of(body) == "deleting":
            return
        require_same_group(self._group, body)
        _raise_refusal(body, Operation.DELETE)
        nodes = [machine.node for machine in read_machines(self._clients, body)]
        if count_without_deleting(body["sku"]["capacity"], nodes) or any(
            node.health is not Health.LEAVING for node in nodes
        ):
            raise Conflict(f"{self._group.name} isn't empty, so it wasn't deleted.")
        self._writer.begin(self._scale_sets.begin_delete, *self._address)

    def _read(self, operation: Operation = Operation.ANY) -> Json:
        try:
            body = self._scale_sets.get(*self._address).as_dict()
        except NotFound:
            raise Conflict(f"{self._group.name} has been deleted since it was read.") from None
        require_same_group(self._group, body)
        _raise_refusal(body, operation)
        return body

    def _read_idle(self, operation: Operation = Operation.ANY) -> Json:
        body = self._read(operation)
        if state_of(body) not in TERMINAL_STATES:
            raise Conflict(f"Azure is working on {self._group.name}, and a write would cut that short.")
        return body

    def _read_vm(self, machine: Machine) -> Json:
        try:
            return self._vms.get(*self._address, machine.instance_id).as_dict()
        except NotFound:
            raise Conflict(f"{machine.node.label} has been deleted since it was read.") from None

    def _present_machines(self, body: Json, ids: tuple[str, ...]) -> list[Machine]:
        return machines_meant(self._group, ids, read_machines(self._clients, body))

    def _check_removable(self, body: Json, machine: Machine) -> None:
        """Azure deletes a protected machine if asked by id, and a Flexible list doesn't show protection."""
        node = machine.node
        if node.attached:
            raise Refused(f"{node.label} was attached by hand. Detach or delete it yourself.")
        known = any(seen.id == node.id and seen.protected for seen in self._group.nodes)
        if not known and (node.protected or (is_flexible(body) and is_protected(self._read_vm(machine)))):
            raise Refused(f"{node.label} is protected from scale-in. Lift the protection to let it go.")

    def _checked_count(self, body: Json, step: Resize) -> int:
        name, capacity = self._group.name, body["sku"]["capacity"]
        if capacity != step.expected:
            raise Conflict(f"The capacity of {name} is now {capacity}, not {step.expected}.")
        if step.count is not None and step.count < capacity:
            held = sum(one.node.health is not Health.LEAVING for one in read_machines(self._clients, body))
            if held > step.count:
                raise Conflict(f"{name} holds {held} machines, so Azure would pick some to delete.")
        return step.expected if step.count is None else step.count

    def _checked_bounds(self, before: Bounds | None, step: Resize, count: int) -> Bounds | None:
        name = self._group.name
        if before is None:
            if step.min is not None or step.max is not None:
                raise Conflict(
                    f"{name} has neither an autoscale setting nor min and max tags to hold bounds."
                )
            return None
        after = before.moved(step.min, step.max)
        if count > step.expected or after != before:
            if count > after.max and before.max != self._group.max:
                raise Conflict(f"The max of {name} is now {before.max}.")
            after.require_room_for(count if count > step.expected or after.max < before.max else 0, name)
        return after

    def _write_count(self, body: Json, count: int, edits: TagEdits) -> None:
        if count == body["sku"]["capacity"]:
            self._write_tags(body, edits)
        else:
            tags = {"tags": edit_tags(body.get("tags"), edits)} if edits else {}
            self._patch(body, {"sku": body["sku"] | {"capacity": count}, **tags})

    def _write_tags(self, body: Json, edits: TagEdits) -> None:
        tags = edit_tags(body.get("tags"), edits)
        if tags != (body.get("tags") or {}):
            self._writer.finish(self._patch(body, {"tags": tags}))

    def _move_bounds(self, setting: Json, before: Bounds, after: Bounds) -> None:
        if after != before:
            path = Scope.of(setting["id"]).path(AUTOSCALE_SETTINGS, setting["name"])
            self._writer.put(path, with_bounds(setting, after))

    def _patch(self, body: Json, patch: Json) -> HttpResponse:
        update = self._scale_sets.begin_update
        return self._writer.begin(update, *self._address, patch, **if_unchanged(body.get("etag")))


def _raise_refusal(body: Json, operation: Operation) -> None:
    refusals = refusals_of(body)
    if reason := refusals.get(Operation.ANY) or refusals.get(operation):
        raise Refused(reason)
