"""The cloud port for Azure virtual machine scale sets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import assert_never

from bot.clouds.azure.audit_log import read_authors
from bot.clouds.azure.bodies import Json, Scope, dig_lower
from bot.clouds.azure.bounds import read_autoscale_settings
from bot.clouds.azure.bulk import try_read, unwrap
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.failures import NotFound, describe_error
from bot.clouds.azure.inventory import observe_scale_sets, read_groups
from bot.clouds.azure.machines import SCALE_SETS
from bot.clouds.azure.new_nodes import describe_machines
from bot.clouds.azure.ownership import AKS, owner_of
from bot.clouds.azure.preflight import Preflight, Requirements
from bot.clouds.azure.request_ids import label_requests
from bot.clouds.azure.scale_set_group import ScaleSetDetails, first_failure
from bot.clouds.azure.scale_set_images import ScaleSetImages
from bot.clouds.azure.scale_set_model import (
    LONGEST_NAME,
    creation_body,
    creation_objections,
    image_in,
    model_objections,
    placement_of,
    profile_of,
    sizes_of,
    subnets_of,
)
from bot.clouds.azure.scale_set_steps import ScaleSetExecutor
from bot.clouds.azure.scale_set_ties import replacement_effects, size_effects, size_objections, subnet_effects
from bot.clouds.azure.size_tags import SizeChange, changes_size, has_template_tags
from bot.clouds.azure.template_match import TemplateMatcher
from bot.clouds.azure.verdicts import read_failing_checks
from bot.clouds.azure.writer import IF_MISSING, ResourceWriter
from bot.core.errors import Conflict, PoolwardenError, Refused
from bot.core.model.author import Author
from bot.core.model.fields import IMAGE, SKU, SUBNETS
from bot.core.model.group import Group
from bot.core.model.images import Image, ImageSource, ImageUpdates, Releases
from bot.core.model.new_nodes import NewNodes
from bot.core.model.pool import Location, Pool
from bot.core.model.secrets import password_variable
from bot.core.model.steps import (
    CopyAttachments,
    Create,
    Delete,
    DeleteUnusedTemplates,
    GroupStep,
    Remove,
    Resize,
    SetProtection,
    SetRebalancing,
    Tag,
    UpdateModel,
    refuse_unknown_fields,
)
from bot.core.ports.audit_log import AuthorQuery
from bot.core.ports.cloud import BeforeWrite, Matches, NameRule, Query
from bot.core.values import folded

_FIELDS = (SKU, SUBNETS, IMAGE)


class ScaleSetCloud:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._preflight = Preflight(clients)
        self._templates = TemplateMatcher(clients)
        self._images = ScaleSetImages(clients, self._preflight)

    def observe(self, queries: Sequence[Query]) -> Mapping[Query, Matches | PoolwardenError]:
        self._templates = TemplateMatcher(self._clients)
        return observe_scale_sets(self._clients, queries)

    def discover(self, location: Location) -> Sequence[Group]:
        return unwrap(try_read(self._discover, Scope.at(location)))

    def preflight(self, group: Group, model: UpdateModel, extra_nodes: int) -> Sequence[str]:
        details: ScaleSetDetails = group.native
        if objections := list(model_objections(model, mix=details.mix, subnets=group.subnets)):
            return objections
        image, sizes = image_in(model), model.sku or group.sku or ()
        required = Requirements(
            Scope.of(group.id).subscription,
            details.placement,
            sizes=sizes,
            subnet=next(iter(model.subnets or group.subnets or ()), None),
            extra_nodes=extra_nodes,
            replaced=[node for node in group.present if not node.attached],
            image_runs_on=() if image else group.sku or (),
            generation=details.generation,
        )
        resized = changes_size(group.sku, model.sku)
        if (unfit := self._preflight.objections(required)) or not (resized or image):
            return unfit

        def misfits(body: Json) -> Iterator[str]:
            yield from size_objections(body, self._change(group, model)) if resized else ()
            yield from self._images.objections(body, image, sizes) if image else ()

        return self._from_body(group, misfits)

    def side_effects(self, group: Group, model: UpdateModel) -> Sequence[str]:
        resized = changes_size(group.sku, model.sku)
        moved = bool(model.subnets) and folded(model.subnets or ()) != folded(group.subnets or ())
        image = image_in(model)

        def effects(body: Json) -> Iterator[str]:
            yield from size_effects(body, self._change(group, model)) if resized else ()
            yield from subnet_effects(body) if moved else ()
            yield from self._images.effects(body, image) if image else ()
            yield from replacement_effects(body) if group.present else ()

        return self._from_body(group, effects) if resized or moved or image else ()

    def unlike_blueprint(self, group: Group, pool: Pool) -> str | None:
        return self._templates.difference(group, pool)

    def preflight_create(self, step: Create) -> Sequence[str]:
        try:
            body = _checked_body(step)
        except Refused as refusal:
            return [str(refusal)]
        subscription, subnet = Scope.at(step.location).subscription, next(iter(subnets_of(body) or ()), None)
        image, sizes = image_in(step.model), sizes_of(body) or ()
        unfit = self._preflight.objections(
            Requirements(subscription, placement_of(body), sizes, subnet, step.count)
        )
        if unfit or image is None:
            return unfit
        return unwrap(try_read(lambda _: self._images.misfits(subscription, body, image, sizes), None))

    def missing_secrets(self, step: Create) -> Sequence[str]:
        try:
            self._password(step)
        except Refused as refusal:
            return [str(refusal)]
        return []

    def launch_failure(self, group: Group, since: float) -> str | None:
        details: ScaleSetDetails = group.native
        if (failure := first_failure(group.nodes)) or group.failure is None:
            return failure
        if details.flexible:
            return group.failure  # It has no instance view to ask.
        scope = Scope.of(group.id)
        scale_sets = self._clients.compute(scope.subscription).virtual_machine_scale_sets
        view = scale_sets.get_instance_view(scope.resource_group, group.name).as_dict()
        errors = (status for status in view.get("statuses") or () if dig_lower(status, "level") == "error")
        return next((describe_error(status) for status in errors if not _is_before(status, since)), None)

    def failing_checks(self, group: Group) -> Mapping[str, str]:
        return read_failing_checks(self._clients, group)

    def new_nodes(self, group: Group, model: UpdateModel) -> NewNodes:
        details: ScaleSetDetails = group.native
        subscription, sizes = Scope.of(group.id).subscription, model.sku or group.sku or ()
        return describe_machines(self._preflight, subscription, details.placement, sizes)

    def other_scheduler(self, group: Group) -> str | None:
        return None  # A service that runs tasks on a scale set also owns it, which refuses every write.

    def missing_attachments(self, group: Group, successor: Group | None) -> Sequence[str]:
        return ()

    def authors(self, queries: Sequence[AuthorQuery]) -> Sequence[Author | PoolwardenError | None]:
        return read_authors(self._clients, queries)

    def describe_images(self, group: Group, ids: Sequence[str]) -> Mapping[str, Image]:
        return self._images.describe(group, ids)

    def image_source(self, group: Group, image: str, updates: ImageUpdates) -> ImageSource:
        return self._images.source(group, image)

    def releases(self, group: Group, image: str, updates: ImageUpdates) -> Releases:
        return self._images.releases(group, image)

    def name_rule(self, pool: Pool, like: Group | None) -> NameRule:
        return NameRule(LONGEST_NAME, hyphens=True)

    def perform(self, group: Group, step: GroupStep, before_write: BeforeWrite) -> None:
        refuse_unknown_fields(step, _FIELDS)
        label_requests(step)
        if isinstance(step, DeleteUnusedTemplates | CopyAttachments):
            return  # Scale sets have neither launch templates nor successors.
        self._clients.write_limits.check(group.id)
        executor = ScaleSetExecutor(self._clients, group, before_write)
        match step:
            case Tag():
                executor.tag(step.edits)
            case Resize():
                executor.resize(step)
            case UpdateModel():
                retags = changes_size(group.sku, step.sku) and has_template_tags(group.tags)
                executor.update_model(step, self._change(group, step) if retags else None)
            case Remove():
                executor.remove(step)
            case SetProtection():
                executor.set_protection(step)
            case Delete():
                executor.delete()
            case SetRebalancing():
                raise Refused(f"poolwarden doesn't switch zone rebalancing on {group.name}. Set it in Azure.")
            case _:
                assert_never(step)

    def create(self, step: Create, before_write: BeforeWrite) -> None:
        refuse_unknown_fields(step, _FIELDS)
        label_requests(step)
        scope, body = Scope.at(step.location), _checked_body(step)
        if password := self._password(step):
            profile_of(body)["osProfile"]["adminPassword"] = password
        scale_sets = self._clients.compute(scope.subscription).virtual_machine_scale_sets
        try:
            # Look first: if Azure ignored If-None-Match, the PUT would overwrite an existing one.
            scale_sets.get(scope.resource_group, step.name)
        except NotFound:
            ResourceWriter(self._clients, scope.path(SCALE_SETS, step.name), before_write).begin(
                scale_sets.begin_create_or_update, step.location.resource_group, step.name, body, **IF_MISSING
            )
        else:
            raise Conflict(f"A scale set named {step.name} exists already.")

    def _password(self, step: Create) -> str | None:
        variable = password_variable(step.blueprint)
        return variable and self._clients.passwords.get(variable)

    def _change(self, group: Group, model: UpdateModel) -> SizeChange:
        details: ScaleSetDetails = group.native
        offered = self._preflight.offered(Scope.of(group.id).subscription, details.placement.region_name)
        return SizeChange(group.sku or (), model.sku or (), offered)

    def _from_body(self, group: Group, judge: Callable[[Json], Iterator[str]]) -> list[str]:
        """The ordinary read doesn't keep a set's body, which is large and seldom needed."""
        path = Scope.of(group.id).path(SCALE_SETS, group.name)
        return unwrap(try_read(lambda path: list(judge(self._clients.get(path))), path))

    def _discover(self, scope: Scope) -> list[Group]:
        bodies = self._clients.all(scope.path(SCALE_SETS))
        of_aks = {body["id"] for body in bodies if (owner := owner_of(body)) and owner.service == AKS}
        agent_pools: list[Group] = []
        # A resource group may hold a cluster whose scale sets are elsewhere.
        if of_aks or scope.resource_group:
            from bot.clouds.azure.agent_pools import AgentPoolCloud

            node_scopes = {Scope.of(set_id) for set_id in of_aks}
            agent_pools, covered = AgentPoolCloud(self._clients).discover_behind(scope, node_scopes)
            bodies = [
                body for body in bodies if body["id"] not in of_aks or Scope.of(body["id"]) not in covered
            ]
        settings = read_autoscale_settings(self._clients, scope) if bodies else {}
        return [*map(unwrap, read_groups(self._clients, bodies, settings).values()), *agent_pools]


def _checked_body(step: Create) -> Json:
    try:
        body = creation_body(step)
        objections = list(creation_objections(step.name, body))
    except (LookupError, TypeError, AttributeError):
        raise Refused(
            "The template isn't shaped like a scale set. Compare it with `az rest` output."
        ) from None
    if objections:
        raise Refused(" ".join(objections))
    return body


def _is_before(status: Json, since: float) -> bool:
    try:
        return datetime.fromisoformat(status["time"]).timestamp() < since
    except (KeyError, ValueError):
        return False
