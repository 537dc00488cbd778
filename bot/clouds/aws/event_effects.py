"""What each kind of CloudTrail event did to one field of a group."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from bot.clouds.authors import Write, fits, live_setting
from bot.clouds.aws import amis
from bot.clouds.aws.cloudtrail import Event
from bot.clouds.aws.sessions import Json
from bot.clouds.aws.templates import DEFAULT, TemplateRef, VersionSummary
from bot.core.model.fields import COUNT, IMAGE, MAX, MIN, SETTING_PREFIX, SKU, SUBNETS, same
from bot.core.ports.audit_log import AuthorQuery

UPDATE_GROUP: Final = "UpdateAutoScalingGroup"
SET_CAPACITY: Final = "SetDesiredCapacity"
REFRESH: Final = "StartInstanceRefresh"
NEW_VERSION: Final = "CreateLaunchTemplateVersion"
DELETE_VERSIONS: Final = "DeleteLaunchTemplateVersions"
MODIFY_TEMPLATE: Final = "ModifyLaunchTemplate"
UPDATE_CONFIG: Final = "UpdateNodegroupConfig"
UPDATE_VERSION: Final = "UpdateNodegroupVersion"

_ASG_SIZES: Final = {COUNT: "desiredcapacity", MIN: "minsize", MAX: "maxsize"}
_EKS_SIZES: Final = {COUNT: "desiredSize", MIN: "minSize", MAX: "maxSize"}
_LAUNCH_SOURCES: Final = {
    "launchtemplate",
    "mixedinstancespolicy",
    "launchconfigurationname",
    "desiredconfiguration",
}
_NEW_CAPACITY: Final = re.compile(r"the capacity from \d+ to (\d+)")


def writes_of(
    query: AuthorQuery, events: Sequence[Event], versions: Mapping[TemplateRef, VersionSummary]
) -> list[Write]:
    """`versions` has those that `version_named` gives for these events, unless they are gone."""
    if query.field == SKU:
        return _sku_writes(query, events, versions)
    if query.field == IMAGE:
        return _image_writes(query, events, versions)
    effect = _subnets if query.field == SUBNETS else _size if query.field in _ASG_SIZES else _setting
    return [write for event in events for write in effect(query, event)]


def version_named(event: Event, field: str = SKU) -> TemplateRef | None:
    """The launch template version that the event put to use. Only a numbered one still says what it did."""
    if event.name == NEW_VERSION:
        part = event.response.get("launchtemplateversion") or {}
        number = part.get("versionnumber")
    elif event.name == MODIFY_TEMPLATE:
        part = (event.response.get("launchtemplate") or {}) | event.request
        number = part.get("setdefaultversion")
    else:
        # A policy's overrides give the types, and its template the image.
        in_policy = _mixed(event.request).get("launchtemplatespecification") if field == IMAGE else None
        part = in_policy or _template(event.request)
        number = part.get("version")
    names = (part.get(key) for key in ("launchtemplateid", "launchtemplatename", "id", "name"))
    template = next(filter(None, names), None)
    return TemplateRef(template, str(number)) if template and str(number).isdecimal() else None


def _size(query: AuthorQuery, event: Event) -> Iterator[Write]:
    request = event.request
    if event.name == UPDATE_CONFIG:
        sizes = {name: (request.get("scalingconfig") or {}).get(key) for name, key in _EKS_SIZES.items()}
    else:
        sizes = {name: request.get(key) for name, key in _ASG_SIZES.items()}
    if (sent := sizes[query.field]) is not None:
        fit = int(sent) == query.value
        # EKS passes a caller's sizes on to the Auto Scaling group.
        if not (fit and event.by_eks):
            yield Write(event.author, fit)
    elif query.field != COUNT or event.name == UPDATE_CONFIG:
        return
    elif event.name == UPDATE_GROUP:
        # New bounds take the count with them.
        low, high = (None if each is None else int(each) for each in (sizes[MIN], sizes[MAX]))
        if (low is not None and low > query.value) or (high is not None and high < query.value):
            yield Write(event.author, False)
        elif query.value in (low, high) and not event.by_eks:
            yield Write(event.author, True)
    elif str(request.get("shoulddecrementdesiredcapacity", True)).lower() == "true":
        activities = event.response.get("activities") or [event.response.get("activity") or {}]
        counts = [int(n) for each in activities for n in _NEW_CAPACITY.findall(each.get("cause", ""))]
        last = max if event.name == "ExitStandby" else min
        yield Write(event.author, last(counts) == query.value if counts else None)


def _subnets(query: AuthorQuery, event: Event) -> Iterator[Write]:
    if (sent := event.request.get("vpczoneidentifier")) is not None:
        yield Write(event.author, fits(query, [part.strip() for part in sent.split(",") if part.strip()]))


def _sku_writes(
    query: AuthorQuery, events: Sequence[Event], versions: Mapping[TemplateRef, VersionSummary]
) -> list[Write]:
    to_group, to_template = [], []
    for event in events:
        ref = version_named(event)
        held = versions[ref].instance_type if ref and ref in versions else None
        by_version = Write(event.author, fits(query, [held]) if held else None)
        if event.name in (NEW_VERSION, DELETE_VERSIONS) or "setdefaultversion" in event.request:
            to_template.append(by_version)
        elif overrides := _mixed(event.request).get("overrides"):
            to_group.append(
                Write(event.author, fits(query, [each.get("instancetype", "") for each in overrides]))
            )
        elif _mixed(event.request) or "launchconfigurationname" in event.request:
            to_group.append(Write(event.author, None))
        elif _template(event.request):
            to_group.append(by_version)
    # Before the group was last pointed at its template, it may not have been following it.
    pointed = max((write.author.at for write in to_group), default=None)
    to_template = [
        Write(write.author, None, write.fits is not False)
        if pointed and write.author.at <= pointed
        else write
        for write in to_template
    ]
    refreshes = [Write(each.author, None) for each in events if each.request.get("desiredconfiguration")]
    return to_group + to_template + refreshes


def _image_writes(
    query: AuthorQuery, events: Sequence[Event], versions: Mapping[TemplateRef, VersionSummary]
) -> list[Write]:
    """An image also moves with an SSM parameter, so only an event that shows the image names anyone."""
    to_group, to_template = [], []
    for event in events:
        ref, request = version_named(event, IMAGE), event.request
        held = versions[ref].image if ref and ref in versions else None
        image = held if held and amis.is_id(held) else None
        if event.name == UPDATE_VERSION:
            image = image or request.get("releaseversion") or _answered(event, "releaseVersion")
        overrides = _mixed(request).get("overrides") or ()
        if any(each.keys() & {"imageid", "launchtemplatespecification"} for each in overrides):
            image = None
        write = Write(event.author, fits(query, image) if image else None, nameable=bool(image))
        if event.name in (NEW_VERSION, DELETE_VERSIONS) or "setdefaultversion" in request:
            to_template.append(write)
        elif event.name == UPDATE_VERSION or request.keys() & _LAUNCH_SOURCES:
            to_group.append(write)
    # Before the group was last pointed at its template, it may not have been following it.
    pointed = max((write.author.at for write in to_group), default=0)
    return to_group + [
        Write(write.author, None, False) if write.author.at <= pointed else write for write in to_template
    ]


def _answered(event: Event, key: str) -> Any:
    """A caller who names no version gets the latest, which the answer gives."""
    params = (event.response.get("update") or {}).get("params") or ()
    return next((each["value"] for each in params if each["type"].lower() == key.lower()), None)


def _mixed(request: Json) -> Json:
    return (request.get("mixedinstancespolicy") or {}).get("launchtemplate") or {}


def _template(request: Json) -> Json:
    return request.get("launchtemplate") or {}


def _setting(query: AuthorQuery, event: Event) -> Iterator[Write]:
    key = query.field.removeprefix(SETTING_PREFIX)
    sent = event.request.get(key.lower())
    if key in ("labels", "taints"):
        if kept := list(
            _label_edits(query, sent or {}) if key == "labels" else _taint_edits(query, sent or {})
        ):
            # An edit names only a part, and nothing says whether that is the part that drifted.
            yield Write(event.author, None, nameable=all(kept))
    elif key == "launchTemplate":
        if sent:
            live, number = live_setting(query) or {}, sent.get("version", DEFAULT)
            fit = same(query.field, number, live.get("version")) if str(number).isdecimal() else None
            yield Write(event.author, fit)
    elif event.name == UPDATE_VERSION:
        sent = sent or _answered(event, key)
        yield Write(event.author, None if sent is None else fits(query, sent))
    elif sent is not None:
        yield _partial_write(query, event, sent)


def _partial_write(query: AuthorQuery, event: Event, sent: Json) -> Write:
    """EKS fills in what a request leaves out, so that says nothing of the value."""
    if isinstance(query.value, dict) and query.value.keys() - sent.keys():
        rest = replace(query, value={key: value for key, value in query.value.items() if key in sent})
        return Write(event.author, False if fits(rest, sent) is False else None)
    return Write(event.author, fits(query, sent))


def _label_edits(query: AuthorQuery, edits: Json) -> Iterator[bool]:
    """For each edit of a label that Git may name, whether it still holds."""
    live, named = live_setting(query) or {}, query.value or {}
    sent: dict[str, Any] = dict.fromkeys(edits.get("removeLabels") or ()) | (
        edits.get("addOrUpdateLabels") or {}
    )
    for key, value in sent.items():
        if key in named or key not in live:
            yield named.get(key) == value


def _taint_edits(query: AuthorQuery, edits: Json) -> Iterator[bool]:
    live = {(each.get("key"), each.get("effect")): each.get("value") or "" for each in query.value or ()}
    for taint in edits.get("addOrUpdateTaints") or ():
        yield live.get((taint.get("key"), taint.get("effect"))) == (taint.get("value") or "")
    for taint in edits.get("removeTaints") or ():
        yield (taint.get("key"), taint.get("effect")) not in live
