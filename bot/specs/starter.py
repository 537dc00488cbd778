"""The files that a new root starts with."""

import json
import re
from typing import Final

from bot.specs.rendering import render

SCHEMA_FILE: Final = "poolwarden.schema.json"
SETTINGS_FILE: Final = "poolwarden.yaml"

_SETTINGS: Final = """\
# Groups are tagged with this name, and other owners' groups are left alone.
# Keep it as it is, even if the repository is renamed.
owner: {owner}

# pullRequests:
#   labels: [drift]
#   reviewers: [your-org/platform]

# defaults:
#   rollout: {{maxSurge: 1, maxUnavailable: 0}}

# How often `poolwarden serve` runs a pass. The workflows have a schedule of their own.
# schedule: 5m
"""
_POLICY: Final = """\
# Governs every pool that names no other policy. As written, it is the same as the built-in `review`.
apiVersion: poolwarden/v1
kind: Policy
name: review

onGitChange: apply  # or report
onDrift: propose    # or revert, report, ignore; or by field: {sku: propose, count: revert}

# A change beyond these is blocked before anything is written.
# limits:
#   allowedSkus: ["m6i.*", "Standard_D*s_v5"]
#   maxCount: 200
#   maxScaleDown: 50%
#   maxConcurrentRollouts: 2

# Nodes are replaced and removed only at these times.
# windows:
#   - {days: mon-thu, from: "09:00", to: "16:00", timezone: Europe/Berlin}
"""
POOLS_README: Final = """\
# Pools

Each YAML file under this folder describes node pools. `poolwarden import` writes them from live groups,
or write one yourself:

```yaml
apiVersion: poolwarden/v1
kind: Pool
name: web
aws: {region: eu-west-1}
cloudName: web-20260114
sku: m6i.large
count: 3
```

Removing a file deletes nothing in the cloud.
"""


def schema_line(levels_down: int) -> str:
    """Points an editor that runs the YAML language server at the root's schema."""
    return f"# yaml-language-server: $schema={'../' * levels_down or './'}{SCHEMA_FILE}\n"


def safe_owner(name: str) -> str:
    """A repository's name may hold what a cloud tag can't."""
    return re.sub(r"[^\w.:/=+@ -]", "-", name, flags=re.ASCII)[:200].strip() or "poolwarden"


def settings_text(owner: str) -> str:
    return schema_line(0) + _SETTINGS.format(owner=render(owner))


def policy_text() -> str:
    return schema_line(1) + _POLICY


def vscode_settings(root: str) -> str:
    """Covers the files that people write later, which have no schema line."""
    prefix = f"{root}/" if root else ""
    patterns = [
        f"/{prefix}{folder}/**/*.{end}" for folder in ("pools", "policies") for end in ("yaml", "yml")
    ]
    return json.dumps({"yaml.schemas": {f"./{prefix}{SCHEMA_FILE}": patterns}}, indent=2) + "\n"
