"""The commands that each place takes, as Markdown."""

from typing import Final

ON_MERGED: Final = (
    "To keep the bot off these pools, comment `/poolwarden hold 6h REASON`. `/poolwarden release` ends that."
)
AFTER_MERGE: Final = (
    "Once this is merged, the comment `/poolwarden hold 6h REASON` pauses the change, and "
    "`/poolwarden release` resumes it."
)
ON_DASHBOARD: Final = (
    "Comment here with `/poolwarden hold POOL 6h REASON`, `/poolwarden release POOL` or "
    "`/poolwarden revert POOL`. `hold` and `release` also take globs, or `--all`."
)
