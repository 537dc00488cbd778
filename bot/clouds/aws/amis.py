"""What EC2 says of AMIs."""

import re
from collections.abc import Iterable
from typing import Final

from bot.clouds.aws.bulk import batches, merged
from bot.clouds.aws.sessions import Api, Json
from bot.clouds.aws.timestamps import read_timestamp
from bot.core.errors import PoolwardenError
from bot.core.model.images import Image

MOST_MATCHES: Final = 5000
_MOST_PAGES: Final = 100
_FILTER_VALUES: Final = 200


def is_id(text: str) -> bool:
    return re.fullmatch(r"ami-[0-9a-z]{1,32}", text) is not None


def describe(api: Api, ids: Iterable[str]) -> dict[str, Json]:
    """Deprecated and disabled ones too. One that this account can't see in this region is left out."""

    def read(batch: list[str]) -> dict[str, Json]:
        # By filter, because one unknown id would fail a whole call by id.
        filters = [{"Name": "image-id", "Values": batch}]
        listed = api.items(
            "ec2:DescribeImages", "Images", Filters=filters, IncludeDeprecated=True, IncludeDisabled=True
        )
        return {ami["ImageId"]: ami for ami in listed}

    return merged(read, batches(filter(is_id, ids), _FILTER_VALUES))


def search(api: Api, owner: str, pattern: str) -> list[Json]:
    """EC2 lists them in no order, so part of the list would say nothing of the newest."""
    filters = [{"Name": "name", "Values": [pattern]}, {"Name": "state", "Values": ["available"]}]
    pages = api.pages("ec2:DescribeImages", "Images", Owners=[owner], Filters=filters, MaxResults=1000)
    found: list[Json] = []
    for spent, (page, more) in enumerate(pages, start=1):
        found += page
        if len(found) > MOST_MATCHES or (more and spent >= _MOST_PAGES):
            raise PoolwardenError(
                f"The AMIs of {owner} that match {pattern} are more than {MOST_MATCHES:,}, or fill more than "
                f"{_MOST_PAGES} pages. Narrow `imageUpdates.name`."
            )
    return found


def is_deprecated(ami: Json, now: float) -> bool:
    since = _time(ami.get("DeprecationTime"))
    return since is not None and since <= now


def to_image(ami: Json) -> Image:
    created = _time(ami.get("CreationDate"))
    return Image(ami["ImageId"], (int(created or 0),), ami.get("Name", ""), created, ami.get("Architecture"))


def _time(text: str | None) -> float | None:
    """EC2 gives an image's times as plain text, which is empty for some old ones."""
    try:
        return read_timestamp(text).timestamp() if text else None
    except ValueError:
        return None
