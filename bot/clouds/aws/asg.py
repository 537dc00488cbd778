"""The cloud port for EC2 Auto Scaling groups."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bot.clouds.aws import (
    asg_launch,
    asg_model,
    asg_steps,
    ecs_hosts,
    health,
    image_fit,
    image_reading,
    new_nodes,
    node_groups,
    preflight,
    reading,
    traits,
)
from bot.clouds.aws.asg_description import own_template, subnets_of, template_of, to_partial_group
from bot.clouds.aws.bulk import by_location, read_ahead
from bot.clouds.aws.image_sources import AwsImages
from bot.clouds.aws.schedules import ScheduleReader
from bot.clouds.aws.sessions import Api, Json, Sessions
from bot.clouds.aws.template_match import TemplateMatcher
from bot.clouds.aws.templates import LATEST, PAGE_SIZE, TemplateRef, list_versions
from bot.clouds.group_image import with_image_if_asked
from bot.core.errors import PoolwardenError, Refused
from bot.core.model.author import Author
from bot.core.model.fields import IMAGE, SKU, SUBNETS
from bot.core.model.group import POOL_TAG, Group
from bot.core.model.new_nodes import NewNodes
from bot.core.model.pool import Location, Pool, Provider
from bot.core.model.steps import Create, GroupStep, UpdateModel, refuse_unknown_fields
from bot.core.ports.audit_log import AuthorQuery
from bot.core.ports.cloud import BeforeWrite, Matches, NameRule, Query
from bot.core.values import folded

_FIELDS = (SKU, SUBNETS, IMAGE)


class AsgCloud(AwsImages):
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._schedules: dict[Api, ScheduleReader] = {}
        self._templates = TemplateMatcher()

    def observe(self, queries: Sequence[Query]) -> Mapping[Query, Matches | PoolwardenError]:
        return by_location(queries, self._observe)

    def _observe(self, location: Location, queries: list[Query]) -> dict[Query, Matches]:
        api = self._sessions.api(location)
        self._schedules.pop(api, None)
        self._templates = TemplateMatcher()
        names = {name for query in queries for name in query.names}
        # The template listing is slow, a page at a time. With many images to read, it will likely be needed.
        pages = sum(IMAGE in query.fields for query in queries) // PAGE_SIZE
        with read_ahead(list_versions(api, LATEST), pages) as latest:
            partials = reading.read_partial_groups(
                api, location, names, {query.pool for query in queries if query.search}
            )
            with_image = image_reading.asked_for(
                queries, {name: each.group.tags for name, each in partials.items()}
            )
            groups = reading.complete_groups(api, partials.values(), with_image, latest)
        named = {group.name: group for group in groups}
        tagged = defaultdict(list)
        for name in sorted(named):
            tagged[named[name].tags.get(POOL_TAG)].append(named[name])
        return {
            query: Matches(
                named={
                    name: with_image_if_asked(named[name], query) for name in query.names if name in named
                },
                tagged=tuple(with_image_if_asked(each, query) for each in tagged[query.pool] if query.search),
            )
            for query in queries
        }

    def discover(self, location: Location) -> Sequence[Group]:
        api = self._sessions.api(location)
        own, clusters = [], set()
        for asg in reading.describe(api):
            partial = to_partial_group(asg, location)
            if partial.group.tags.keys() >= {traits.EKS_CLUSTER_TAG, traits.EKS_NODE_GROUP_TAG}:
                clusters.add(partial.group.tags[traits.EKS_CLUSTER_TAG])
            else:
                own.append(partial)
        scaled = reading.scaled_by_aws(api)
        groups = [
            replace(g, autoscaled=g.autoscaled or g.name in scaled) for g in reading.complete_groups(api, own)
        ]
        for cluster in sorted(clusters):
            groups += node_groups.read_cluster(api, replace(location, provider=Provider.EKS, cluster=cluster))
        return sorted(groups, key=lambda group: group.id)

    def preflight(self, group: Group, model: UpdateModel, extra_nodes: int) -> Sequence[str]:
        api = self._sessions.api(group.location)
        asg = reading.require_asg(api, group.name)
        problems = preflight.active_refresh(api, group.name)
        image = image_fit.wanted_image(model, group)
        problems += _launch_problems(api, asg, replace(model, sku=model.sku or group.sku), extra_nodes, image)
        if not problems and image and group.extra.get(IMAGE, image) is None:
            # An unknown image is no difference, so nodes would be replaced with the group left as it is.
            problems.append(
                f"poolwarden can't tell which image {group.name} launches. Give its launch template and "
                "overrides one AMI, or an alias that exists and that ssm:GetParameters may read."
            )
        return problems

    def preflight_create(self, step: Create) -> Sequence[str]:
        try:
            ref = asg_steps.blueprint_template(step)
        except Refused as refusal:
            return [str(refusal)]
        api = self._sessions.api(step.location)
        image = image_fit.wanted_image(step.model, None)
        return _launch_problems(api, {"LaunchTemplate": ref.specification}, step.model, step.count, image)

    def launch_failure(self, group: Group, since: float) -> str | None:
        return reading.failed_launch(self._sessions.api(group.location), group.name, since)

    def failing_checks(self, group: Group) -> Mapping[str, str] | None:
        return health.failing_checks(self._sessions.api(group.location), group, group.name)

    def other_scheduler(self, group: Group) -> str | None:
        return ecs_hosts.ecs_cluster(self._sessions.api(group.location), group.name)

    def new_nodes(self, group: Group, model: UpdateModel) -> NewNodes:
        return new_nodes.of_asg(self._sessions.api(group.location), group, model)

    def missing_attachments(self, group: Group, successor: Group | None) -> Sequence[str]:
        """None: the group changes in place, and keeps what it has."""
        return []

    def scheduled_sizes(self, group: Group) -> Mapping[str, Collection[int]]:
        api = self._sessions.api(group.location)
        return self._schedules.setdefault(api, ScheduleReader()).sizes(api, group.name)

    def side_effects(self, group: Group, model: UpdateModel) -> Sequence[str]:
        return asg_model.side_effects(
            self._sessions.api(group.location), group, model, self._sessions.clock.now()
        )

    def authors(self, queries: Sequence[AuthorQuery]) -> Sequence[Author | PoolwardenError | None]:
        from bot.clouds.aws.audit_log import read_authors  # Slow to import, and rarely needed.

        return read_authors(self._sessions, queries)

    def account(self, location: Location) -> str | None:
        return self._sessions.account(location)

    def unlike_blueprint(self, group: Group, pool: Pool) -> str | None:
        return self._templates.difference(self._sessions.api(group.location), group, pool.blueprint or {})

    def name_rule(self, pool: Pool, like: Group | None) -> NameRule:
        return NameRule(max_length=255, hyphens=True)

    def perform(self, group: Group, step: GroupStep, before_write: BeforeWrite) -> None:
        refuse_unknown_fields(step, _FIELDS)
        asg_steps.perform(self._sessions.api(group.location).writer(before_write), group, step)

    def create(self, step: Create, before_write: BeforeWrite) -> None:
        refuse_unknown_fields(step, _FIELDS)
        asg_steps.create(self._sessions.api(step.location).writer(before_write), step)


def _launch_problems(api: Api, asg: Json, model: UpdateModel, nodes: int, image: str | None) -> list[str]:
    ref = template_of(asg)
    try:
        launch = asg_launch.plan(api, asg, model.sku, image) if ref else None
    except Refused as refusal:
        return [str(refusal)]
    types = folded(model.sku or ())
    architectures, problems = dict.fromkeys(types), list(launch.fit.problems) if launch else []
    if launch and launch.image:
        # A pinned image that the spec no longer names is only the shared template's.
        apart = {each.get("InstanceType") for each in traits.overrides(asg) if own_template(each)}
        booting = [sku for sku in launch.types if image or sku not in apart]
        problems += image_fit.problems(api, launch.image, booting, launch.data)
    else:
        architectures = _architectures(api, asg, launch, types)
    subnets = folded(model.subnets or subnets_of(asg))
    return preflight.launch_problems(api, architectures, subnets, nodes, subnets_of(asg)) + problems


def _architectures(
    api: Api, asg: Json, launch: asg_launch.Launch | None, types: list[str]
) -> dict[str, str | None]:
    """Of the image that the templates give each type."""
    shared_image = preflight.image_of(api, launch.source.ref) if launch else None
    images: dict[str, str | None] = dict.fromkeys(types, shared_image)
    for override in traits.overrides(asg):
        if (sku := override.get("InstanceType", "")) in images:
            own = override.get("LaunchTemplateSpecification")
            images[sku] = override.get("ImageId") or (
                preflight.image_of(api, TemplateRef.of(own)) if own else shared_image
            )
    architectures = {image: preflight.image_architecture(api, image) for image in set(images.values())}
    return {sku: architectures[image] for sku, image in images.items()}
