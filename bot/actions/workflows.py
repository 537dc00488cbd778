"""The workflows that `init` writes: one for pull requests, and one that reconciles."""

import hashlib
import json
import re
from typing import Final

from bot.core.errors import PoolwardenError

UNFILLED_ACTION: Final = "FILL-IN-OWNER/poolwarden@FILL-IN-COMMIT"
"""Where the action lives, until the user says."""

_ADDRESS = re.compile(r"[\w.-]+(/[\w.-]+)+@[\w./-]+", re.ASCII)
_PINNED = re.compile(r"\w[\w-]{0,38}(/(?!\.\.?[/@])[\w.-]{1,100}){1,8}@[0-9a-fA-F]{40}", re.ASCII)
_UNFILLED = re.compile(r"^[^#\n]*FILL-IN", re.MULTILINE)
_REMINDER: Final = f"""\
# TO FILL IN: replace {UNFILLED_ACTION} below with the
# repository that holds poolwarden, and the full SHA of the commit to run.
"""

_PLAN: Final = """\
# Checks each pull request, and comments on what merging it would do.
<reminder>name: <name>

# No `paths` filter: a required check that never starts would hold up other pull requests for ever.
on:
  pull_request:
    branches: [<branch>]
  merge_group:
    branches: [<branch>]

permissions: {}

concurrency:
  group: <stem>-plan-${{ github.ref }}
  cancel-in-progress: true

jobs:
  validate:
    name: <validate_check>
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
    name: <plan_check>
    # Forks and Dependabot get no identity, and so no plan, until they are in the merge queue.
    if: >-
      github.event_name == 'merge_group'
      || (github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]')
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
          # A trial merge's first parent is the base branch. A queue may rebase any number of commits.
          fetch-depth: ${{ github.event_name == 'merge_group' && '0' || '2' }}
      - uses: <action>
        id: plan
        with:
          command: plan
<root>          changed-since: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
          comment: ${{ github.event.pull_request.number }}
          # Anyone who can push a branch can use these, so they must be read-only.
          aws-role: ${{ vars.POOLWARDEN_AWS_READ_ROLE }}
          azure-client-id: ${{ vars.POOLWARDEN_AZURE_READ_CLIENT_ID }}
          azure-tenant-id: ${{ vars.POOLWARDEN_AZURE_TENANT_ID }}
          kubeconfig: ${{ secrets.POOLWARDEN_READ_KUBECONFIG }}
          kubelogin: ${{ vars.POOLWARDEN_KUBELOGIN }}
      - name: Fail if a changed pool is blocked
        if: steps.plan.outputs.blocked != '0'
        run: echo "::error title=poolwarden::A changed pool is blocked. The plan says why." && exit 1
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
    # Anyone who can push a branch can read the repository's secrets, but not those of an environment
    # that only the base branch may use. Naming one changes the subject that the clouds must trust.
    # environment: poolwarden
    permissions:
      contents: write # names, drift branches, the state and the lease
      id-token: write # to sign in to the clouds
      issues: write # the dashboard
      pull-requests: write # drift proposals and comments
    steps:
      - uses: <action>
        env:
          # For the template of a Windows scale set. Add a line for each further password.
          POOLWARDEN_SECRET_ADMIN_PASSWORD: ${{ secrets.POOLWARDEN_SECRET_ADMIN_PASSWORD }}
        with:
          command: reconcile
<root>          wait: ${{ github.event_name == 'issue_comment' && '5m' || '30m' }}
          pool: ${{ inputs.pool }}
          revert: ${{ inputs.revert }}
          dry-run: ${{ inputs.dry-run }}
          fail-on: blocked
          # These must trust the base branch only.
          aws-role: ${{ vars.POOLWARDEN_AWS_WRITE_ROLE }}
          azure-client-id: ${{ vars.POOLWARDEN_AZURE_WRITE_CLIENT_ID }}
          azure-tenant-id: ${{ vars.POOLWARDEN_AZURE_TENANT_ID }}
          kubeconfig: ${{ secrets.POOLWARDEN_WRITE_KUBECONFIG }}
          kubelogin: ${{ vars.POOLWARDEN_KUBELOGIN }}
          # A GitHub App, so that checks start on the bot's pull requests. Unset, the job's token is used.
          app-id: ${{ vars.POOLWARDEN_APP_ID }}
          app-private-key: ${{ secrets.POOLWARDEN_APP_PRIVATE_KEY }}
          # An SSH key, where commits must be signed.
          signing-key: ${{ secrets.POOLWARDEN_SIGNING_KEY }}
          notify-urls: ${{ secrets.POOLWARDEN_NOTIFY_URLS }}
          # For gates that are Prometheus queries.
          prometheus-url: ${{ vars.POOLWARDEN_PROMETHEUS_URL }}
          prometheus-token: ${{ secrets.POOLWARDEN_PROMETHEUS_TOKEN }}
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
        # A rule requires a check by its job's name alone, so each root's must differ.
        "validate_check": _quoted(f"validate {root}") if root else "validate",
        "plan_check": _quoted(f"plan {root}") if root else "plan",
        "root": f"          root: {_quoted(root)}\n" if root else "",
    }
    return {
        f".github/workflows/{stem}-{job}.yml": _fill(
            template, blanks | {"name": _quoted(f"poolwarden {job} {root}".strip())}
        )
        for job, template in (("plan", _PLAN), ("reconcile", _RECONCILE))
    }


def pinned_action(text: str) -> str:
    """The value of `--action`. A tag or a branch could be moved to other code, and the job can write."""
    if not _PINNED.fullmatch(text) or "FILL-IN" in text:
        raise PoolwardenError(
            "--action must be OWNER/REPO@SHA: the repository that holds poolwarden, without a URL, and all "
            "40 digits of a commit, not a tag or a branch. `git rev-parse HEAD` there prints them."
        )
    repository, _, commit = text.partition("@")
    return f"{repository.removesuffix('.git')}@{commit.lower()}"


def filled_in(workflow: str, action: str) -> str:
    """With the action's address in place of the blank, and without the reminder."""
    for reminder in (_REMINDER, _REMINDER.replace("\n", "\r\n")):
        workflow = workflow.replace(reminder, "")
    return workflow.replace(UNFILLED_ACTION, action)


def unfilled_line(workflow: str) -> int | None:
    """The first with FILL-IN outside a comment."""
    found = _UNFILLED.search(workflow)
    return workflow.count("\n", 0, found.start()) + 1 if found else None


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
