name: poolwarden
description: Keep cloud node pools equal to their specs in Git. Runs validate, plan or reconcile.

inputs:
  command:
    description: validate, plan, reconcile or check terraform.
    required: true
  path:
    description: >-
      For validate and plan, the working tree; by default the workspace.
      For reconcile, a URL or a clone; by default this repository, which needs no checkout.
  root:
    description: The folder that holds pools/, if not the top.
  pool:
    description: "plan, reconcile: only these pools, separated by commas or spaces."
  select:
    description: "plan, reconcile: only the pools with all these labels, such as env=prod,team=shop."
  changed-since:
    description: "plan: only the pools that have changed since this ref, which the checkout must hold."
  comment:
    description: "plan: the number of the pull request to comment on."
  wait:
    description: "reconcile: keep stepping until nothing is in flight, at most this long."
  poll:
    description: "reconcile: the pause between steps."
  revert:
    description: "reconcile: undo the drift of these pools, separated by commas or spaces."
  dry-run:
    description: "reconcile: true to say what would happen, and write nothing."
  fail-on:
    description: "reconcile: fail if a pool ends in one of these statuses, such as blocked,missing."
  plan-file:
    description: "check terraform: the file that holds `terraform show -json` of a saved plan."
  aws-role:
    description: "The ARN of a role to assume by OIDC. The job needs id-token: write."
  azure-client-id:
    description: "The application or managed identity to sign in as by OIDC. The job needs id-token: write."
  azure-tenant-id:
    description: The tenant of azure-client-id.
  kubeconfig:
    description: The text of a kubeconfig, for pools that name a cluster.
  kubelogin:
    description: A version of Azure's kubelogin to install for the kubeconfig, such as v0.2.19.
  signing-key:
    description: "reconcile: the text of an SSH private key, with no passphrase, that signs every commit."
  notify-urls:
    description: "reconcile: Apprise URLs to notify, separated by spaces or lines. Pass them from a secret."
  prometheus-url:
    description: "reconcile: the address of the Prometheus that gates query."
  prometheus-token:
    description: "reconcile: its bearer token. Pass it from a secret."
  token:
    description: The token for Git and the GitHub API.
    default: ${{ github.token }}
  app-id:
    description: A GitHub App to act as, in place of the token.
  app-private-key:
    description: The App's private key.
  python:
    description: The Python to install poolwarden with, 3.11 or later.
    default: python3

outputs:
  synced:
    description: The number of pools that match their specs.
    value: ${{ steps.run.outputs.synced }}
  pending:
    description: The number of pools with a change due.
    value: ${{ steps.run.outputs.pending }}
  drifted:
    description: The number of pools that were changed in the cloud.
    value: ${{ steps.run.outputs.drifted }}
  rolling:
    description: The number of pools in the middle of a change.
    value: ${{ steps.run.outputs.rolling }}
  blocked:
    description: The number of pools whose change has stopped.
    value: ${{ steps.run.outputs.blocked }}
  missing:
    description: The number of pools with no group.
    value: ${{ steps.run.outputs.missing }}
  error:
    description: The number of pools in error.
    value: ${{ steps.run.outputs.error }}
  failed:
    description: true if any file or pool is in error, or the command couldn't start.
    value: ${{ steps.run.outputs.failed }}
  report:
    description: The path of a file that holds the whole result as JSON.
    value: ${{ steps.run.outputs.report }}

# Python runs with -I throughout, so that it imports nothing from the workspace.
runs:
  using: composite
  steps:
    - name: Install poolwarden
      id: install
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        unset "${!POOLWARDEN_SECRET_@}" # The caller's env reaches this step too, and pip needs none of it.
        unset POOLWARDEN_PROMETHEUS_TOKEN
        venv="$RUNNER_TEMP/poolwarden-$(cksum <<< "$GITHUB_ACTION_PATH" | cut -d ' ' -f 1)"
        if [ ! -x "$venv/bin/poolwarden" ]; then
          "$PYTHON" -I -m venv "$venv"
          "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile \
            --constraint "$GITHUB_ACTION_PATH/requirements-dev.lock" "${GITHUB_ACTION_PATH}[notify]"
        fi
        echo "python=$venv/bin/python" >> "$GITHUB_OUTPUT"

    - name: Run poolwarden
      id: run
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_ROOT: ${{ inputs.root }}
        INPUT_POOL: ${{ inputs.pool }}
        INPUT_SELECT: ${{ inputs.select }}
        INPUT_CHANGED_SINCE: ${{ inputs.changed-since }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_WAIT: ${{ inputs.wait }}
        INPUT_POLL: ${{ inputs.poll }}
        INPUT_REVERT: ${{ inputs.revert }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_PLAN_FILE: ${{ inputs.plan-file }}
        INPUT_AWS_ROLE: ${{ inputs.aws-role }}
        INPUT_AZURE_CLIENT_ID: ${{ inputs.azure-client-id }}
        INPUT_AZURE_TENANT_ID: ${{ inputs.azure-tenant-id }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_KUBELOGIN: ${{ inputs.kubelogin }}
        INPUT_SIGNING_KEY: ${{ inputs.signing-key }}
        INPUT_NOTIFY_URLS: ${{ inputs.notify-urls }}
        INPUT_PROMETHEUS_URL: ${{ inputs.prometheus-url }}
        INPUT_PROMETHEUS_TOKEN: ${{ inputs.prometheus-token }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_APP_ID: ${{ inputs.app-id }}
        INPUT_APP_PRIVATE_KEY: ${{ inputs.app-private-key }}
      # exec, so that a cancellation reaches poolwarden, which then frees the lease.
      run: exec "$PYTHON" -I -m bot.cli.action
