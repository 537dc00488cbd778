"""The workflows that `init` writes: one for pull requests, and one that reconciles."""

import hashlib
import json
import re
from typing import Final

from bot.core.errors import PoolwardenError

UNFILLED_ACTION: Final = "FILL-IN-OWNER/poolwarden@FILL-IN-COMMIT"
"""Where the action lives, until the user says."""

_ADDRESS = re.compile(r"[\w.-]+(/[\w.-]+)+@[\w./-]+", re.ASCII)
_REMINDER: Final = f"""\
# TO FILL IN: replace {UNFILLED_ACTION} below with the
# repository that holds poolwarden, and the full SHA of the commit to run.
"""

_PLAN: Final = """\
# Checks each pull request, and comments on what merging it would do.
<reminder>name: <name>

on:
  pull_request:
    branches: [<branch>]
<paths>
permissions: {}

concurrency:
  group: <stem>-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  validate:
    name: validate
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: <action>
        with:
          command: validate
<root>
  plan:
    name: plan
    # Forks and Dependabot get no identity, and so no plan.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      id-token: write # to sign in to the clouds
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 2 # the trial merge and its first parent, the base branch
      - uses: <action>
        with:
          command: plan
<root>          changed-since: HEAD^1
          comment: ${{ github.event.pull_request.number }}
          # Anyone who can push a branch can use these, so they must be read-only.
          aws-role: ${{ vars.POOLWARDEN_AWS_READ_ROLE }}
          azure-client-id: ${{ vars.POOLWARDEN_AZURE_READ_CLIENT_ID }}
          azure-tenant-id: ${{ vars.POOLWARDEN_AZURE_TENANT_ID }}
          kubeconfig: ${{ secrets.POOLWARDEN_READ_KUBECONFIG }}
"""

_RECONCILE: Final = """\
# Applies merged changes, and turns changes made in the cloud into pull requests.
<reminder>name: <name>

on:
  push:
    branches: [<branch>]
<paths>  schedule:
    - cron: "7,22,37,52 * * * *" # off the hour, when GitHub drops the most runs
  # No pull request is checked out, and a comment's text reaches no step.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]
  workflow_dispatch:
    inputs:
      pool:
        description: Only these pools, separated by commas
        type: string
      revert:
        description: Undo the drift of these pools
        type: string
      dry-run:
        description: Say what would happen, and write nothing
        type: boolean

permissions: {}

# A newer run takes the place of a queued one, so only pushes and the schedule share a queue.
# Any other run starts at once, and waits for the lease if it needs it.
concurrency:
  group: >-
    <stem>-reconcile-${{
    (github.event_name == 'push' || github.event_name == 'schedule') && 'auto' || github.run_id }}
  cancel-in-progress: false

jobs:
  reconcile:
    name: reconcile
    # A comment only starts a pass sooner: every pass reads the commands, and checks who gave them.
    # Strangers start no job. A comment's run signs in as the default branch, so that must be the base.
    if: >-
      github.event_name != 'issue_comment'
      || (startsWith(github.event.comment.body, '/poolwarden')
      && github.event.comment.user.type != 'Bot'
      && contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
      && github.event.repository.default_branch == <branch_in_expression>)
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # names, drift branches, the state and the lease
      id-token: write # to sign in to the clouds
      issues: write # the dashboard
      pull-requests: write # drift proposals and comments
    steps:
      - uses: <action>
        with:
          command: reconcile
<root>          wait: ${{ github.event_name == 'issue_comment' && '5m' || '30m' }}
          pool: ${{ inputs.pool }}
          revert: ${{ inputs.revert }}
          dry-run: ${{ inputs.dry-run }}
          # These must trust the base branch only.
          aws-role: ${{ vars.POOLWARDEN_AWS_WRITE_ROLE }}
          azure-client-id: ${{ vars.POOLWARDEN_AZURE_WRITE_CLIENT_ID }}
          azure-tenant-id: ${{ vars.POOLWARDEN_AZURE_TENANT_ID }}
          kubeconfig: ${{ secrets.POOLWARDEN_WRITE_KUBECONFIG }}
          notify-urls: ${{ secrets.POOLWARDEN_NOTIFY_URLS }}
"""


def starter_workflows(root: str, base_branch: str, *, action: str = UNFILLED_ACTION) -> dict[str, str]:
    """By path from the repository's top. `action` is OWNER/REPO@REF."""
    if not _ADDRESS.fullmatch(action):
        raise PoolwardenError(f"{action!r} is not the address of an action. Write it as OWNER/REPO@COMMIT.")
    for text in (root, base_branch):
        if "${{" in text or not text.isprintable():
            raise PoolwardenError(
                f"A workflow can't name {text!r}. Rename it without control codes or ${{{{."
            )
    stem = _stem(root)
    blanks = {
        "reminder": _REMINDER if action == UNFILLED_ACTION else "",
        "action": action,
        "stem": stem,
        "branch": _quoted(_literal_pattern(base_branch)),
        "branch_in_expression": "'" + base_branch.replace("'", "''") + "'",
        "paths": f"    paths: [{_quoted(_literal_pattern(root) + '/**')}]\n" if root else "",
        "root": f"          root: {_quoted(root)}\n" if root else "",
    }
    return {
        f".github/workflows/{stem}-{job}.yml": _fill(
            template, blanks | {"name": _quoted(f"poolwarden {job} {root}".strip())}
        )
        for job, template in (("plan", _PLAN), ("reconcile", _RECONCILE))
    }


def _fill(template: str, blanks: dict[str, str]) -> str:
    return re.sub(r"<(\w+)>", lambda blank: blanks[blank[1]], template)


def _stem(root: str) -> str:
    """Different for each root. Only a name that its words alone don't give back needs a digest."""
    words = re.findall(r"[a-z0-9]+", root.lower())
    if "/".join(words) != root:
        words.append(hashlib.sha256(root.encode()).hexdigest()[:6])
    return "-".join(["poolwarden", *words])


def _literal_pattern(text: str) -> str:
    return re.sub(r"[*?+\[\]!\\]", r"\\\g<0>", text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
