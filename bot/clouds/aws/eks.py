"""The cloud port for EKS managed node groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bot.clouds.aws import (
    attachments,
    eks_effects,
    eks_image,
    eks_launch,
    eks_releases,
    eks_steps,
    eks_versions,
    health,
    image_fit,
    new_nodes,
    node_groups,
    preflight,
    reading,
    template_match,
)
from bot.clouds.aws.bulk import by_location
from bot.clouds.aws.image_sources import AwsImages
from bot.clouds.aws.schedules import ScheduleReader
from bot.clouds.aws.sessions import Api, Json, Sessions
from bot.clouds.group_image import with_image_if_asked
from bot.core.errors import PoolwardenError, Refused
from bot.core.model.author import Author
from bot.core.model.fields import IMAGE, SETTINGS, SKU, SUBNETS
from bot.core.model.group import POOL_TAG, Group
from bot.core.model.new_nodes import NewNodes
from bot.core.model.pool import Location, Pool
from bot.core.model.steps import Create, GroupStep, UpdateModel, refuse_unknown_fields
from bot.core.ports.audit_log import AuthorQuery
from bot.core.ports.cloud import BeforeWrite, Matches, NameRule, Query
from bot.core.values import merge_patch

_FIELDS = (SKU, SUBNETS, IMAGE, SETTINGS.name)


class EksCloud(AwsImages):
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._schedules: dict[Api, ScheduleReader] = {}

    def observe(self, queries: Sequence[Query]) -> Mapping[Query, Matches | PoolwardenError]:
        return by_location(queries, self._observe)

    def _observe(self, location: Location, queries: list[Query]) -> dict[Query, Matches]:
        api = self._sessions.api(location)
        self._schedules.pop(api, None)
        groups = node_groups.read_cluster(api, location, queries)
        return {
            query: Matches(
                named={
                    group.name: with_image_if_asked(group, query)
                    for group in groups
                    if group.name in query.names
                },
                tagged=tuple(
                    with_image_if_asked(group, query)
                    for group in groups
                    if group.tags.get(POOL_TAG) == query.pool
                ),
            )
            for query in queries
        }

    def discover(self, location: Location) -> Sequence[Group]:
        api = self._sessions.api(location)
        clusters = (
            [location.cluster] if location.cluster else sorted(api.items("eks:ListClusters", "clusters"))
        )
        return [
            group
            for name in clusters
            for group in node_groups.read_cluster(api, replace(location, cluster=name))
        ]

    def preflight(self, group: Group, model: UpdateModel, extra_nodes: int) -> Sequence[str]:
        step = Create(group.location, group.name, {}, extra_nodes, model, like=group)
        # A group that stays may be older than its cluster.
        return self._launch_problems(step, check_version="version" in model.settings)

    def preflight_create(self, step: Create) -> Sequence[str]:
        uncopied = attachments.objections(self._sessions.api(step.location), step.like) if step.like else []
        return [*self._launch_problems(step, check_version=True), *uncopied]

    def _launch_problems(self, step: Create, *, check_version: bool) -> list[str]:
        api = self._sessions.api(step.location)
        try:
            request = eks_steps.creation_request(api, step)
            launch = eks_launch.plan(api, step, request)
            image = (launch.image if launch else None) or image_fit.wanted_image(step.model, step.like)
            data = merge_patch(launch.source.data, launch.fit.edits) if launch else {}
            of_image = eks_image.problems(api, step, request, image, data) if image else []
        except Refused as refusal:
            return [str(refusal)]
        # The types have been held against a managed image already.
        architecture = None if image else _architecture(api, request, launch)
        architectures = dict.fromkeys(request.get("instanceTypes", ()), architecture)
        present = step.like.subnets if step.like else None
        sent = eks_launch.for_image(request, launch)
        running = step.like.settings.get("version") if step.like else None
        return [
            *preflight.launch_problems(api, architectures, request["subnets"], step.count, present or ()),
            *(launch.fit.problems if launch else ()),
            *of_image,
            *(eks_versions.problems(api, sent, running) if check_version else ()),
        ]

    def launch_failure(self, group: Group, since: float) -> str | None:
        if not group.native:
            return group.failure
        return reading.failed_launch(self._sessions.api(group.location), group.native, since)

    def failing_checks(self, group: Group) -> Mapping[str, str] | None:
        return health.failing_checks(self._sessions.api(group.location), group, group.native)

    def other_scheduler(self, group: Group) -> str | None:
        """None: EKS joins these nodes to Kubernetes."""
        return None

    def new_nodes(self, group: Group, model: UpdateModel) -> NewNodes:
        return new_nodes.of_node_group(self._sessions.api(group.location), group, model)

    def missing_attachments(self, group: Group, successor: Group | None) -> Sequence[str]:
        return attachments.missing(self._sessions.api(group.location), group, successor)

    def scheduled_sizes(self, group: Group) -> Mapping[str, Collection[int]]:
        api = self._sessions.api(group.location)
        reader = self._schedules.setdefault(api, ScheduleReader())
        return reader.sizes(api, group.native) if group.native else {}

    def side_effects(self, group: Group, model: UpdateModel) -> Sequence[str]:
        return eks_effects.side_effects(
            self._sessions.api(group.location), group, model, self._sessions.clock.now()
        )

    def authors(self, queries: Sequence[AuthorQuery]) -> Sequence[Author | PoolwardenError | None]:
        from bot.clouds.aws.audit_log import read_authors  # Slow to import, and rarely needed.

        return read_authors(self._sessions, queries)

    def account(self, location: Location) -> str | None:
        return self._sessions.account(location)

    def unlike_blueprint(self, group: Group, pool: Pool) -> str | None:
        return template_match.node_group_difference(group, pool.blueprint or {})

    def name_rule(self, pool: Pool, like: Group | None) -> NameRule:
        return NameRule(max_length=63, hyphens=True)

    def perform(self, group: Group, step: GroupStep, before_write: BeforeWrite) -> None:
        refuse_unknown_fields(step, _FIELDS)
        eks_steps.perform(self._sessions.api(group.location).writer(before_write), group, step)

    def create(self, step: Create, before_write: BeforeWrite) -> None:
        refuse_unknown_fields(step, _FIELDS)
        eks_steps.create(self._sessions.api(step.location).writer(before_write), step)


def _architecture(api: Api, request: Json, launch: eks_launch.Launch | None) -> str | None:
    if image := preflight.image_of(api, launch.source.ref) if launch else None:
        return preflight.image_architecture(api, image)
    # Without an amiType, EKS picks an x86 image.
    return eks_releases.architecture(str(request.get("amiType")))
