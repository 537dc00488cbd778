# Call this on push, schedule, issue_comment and workflow_dispatch,
# with contents, id-token, issues and pull-requests: write.
name: poolwarden reconcile

on:
  workflow_call:
    inputs:
      root:
        description: The folder that holds pools/, if not the top.
        type: string
      pool:
        description: Only these pools, separated by commas.
        type: string
      revert:
        description: Undo the drift of these pools.
        type: string
      dry-run:
        description: Say what would happen, and write nothing.
        type: boolean
        default: false
      wait:
        description: How long to keep stepping. Keep it under the job's two hours.
        type: string
        default: 30m
      comment-wait:
        description: The same for a run that a comment starts. Later runs finish what it leaves.
        type: string
        default: 5m
      fail-on:
        description: Fail if a pool ends in one of these statuses, such as blocked,missing.
        type: string
      app-id:
        description: A GitHub App to act as, so that its pull requests start workflows.
        type: string
      aws-role:
        description: The ARN of a writing role to assume by OIDC.
        type: string
      azure-client-id:
        description: The client id of a writing identity to sign in as by OIDC.
        type: string
      azure-tenant-id:
        description: The tenant of azure-client-id.
        type: string
      kubelogin:
        description: A version of Azure's kubelogin to install, such as v0.2.19, for AKS.
        type: string
      prometheus-url:
        description: The address of the Prometheus that gates query.
        type: string
      runs-on:
        description: The runner's label. It must be able to reach the clusters.
        type: string
        default: ubuntu-latest
    secrets:
      kubeconfig:
        description: The text of a kubeconfig that may cordon and evict.
      app-private-key:
        description: The App's private key.
      signing-key:
        description: The text of an SSH private key, with no passphrase, that signs every commit.
      admin-password:
        description: The value of POOLWARDEN_SECRET_ADMIN_PASSWORD, for the template of a Windows scale set.
      notify-urls:
        description: Apprise URLs to notify, separated by spaces or lines.
      prometheus-token:
        description: The bearer token for prometheus-url.
    outputs:
      synced:
        description: The number of pools whose status is synced.
        value: ${{ jobs.reconcile.outputs.synced }}
      pending:
        description: The number of pools whose status is pending.
        value: ${{ jobs.reconcile.outputs.pending }}
      drifted:
        description: The number of pools whose status is drifted.
        value: ${{ jobs.reconcile.outputs.drifted }}
      rolling:
        description: The number of pools whose status is rolling.
        value: ${{ jobs.reconcile.outputs.rolling }}
      blocked:
        description: The number of pools whose status is blocked.
        value: ${{ jobs.reconcile.outputs.blocked }}
      missing:
        description: The number of pools whose status is missing.
        value: ${{ jobs.reconcile.outputs.missing }}
      error:
        description: The number of pools whose status is error.
        value: ${{ jobs.reconcile.outputs.error }}

permissions: {}

jobs:
  reconcile:
    name: reconcile
    # A comment only starts a pass sooner: every pass reads the commands, and checks who gave them.
    # Strangers start no job.
    if: >-
      github.event_name != 'issue_comment'
      || (github.event.action == 'created'
      && startsWith(github.event.comment.body, '/poolwarden')
      && github.event.comment.user.type != 'Bot'
      && contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association))
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 120
    # A newer run takes the place of a queued one, so a manual run or a comment's queues alone.
    # It starts at once, and waits for the lease if it needs it.
    concurrency:
      group: poolwarden-reconcile-${{ inputs.root }}-${{ (github.event_name == 'workflow_dispatch' || github.event_name == 'issue_comment') && github.run_id || 'auto' }}
      cancel-in-progress: false
    permissions:
      contents: write # names, drift branches, the state and the lease
      id-token: write # to sign in to the clouds
      issues: write # the dashboard
      pull-requests: write # drift proposals and comments
    outputs:
      synced: ${{ steps.pass.outputs.synced }}
      pending: ${{ steps.pass.outputs.pending }}
      drifted: ${{ steps.pass.outputs.drifted }}
      rolling: ${{ steps.pass.outputs.rolling }}
      blocked: ${{ steps.pass.outputs.blocked }}
      missing: ${{ steps.pass.outputs.missing }}
      error: ${{ steps.pass.outputs.error }}
    steps:
      - name: Check out the action, at this workflow's own commit
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: poolwarden
          persist-credentials: false
      - uses: ./poolwarden
        id: pass
        env:
          POOLWARDEN_SECRET_ADMIN_PASSWORD: ${{ secrets.admin-password }}
        with:
          command: reconcile
          root: ${{ inputs.root }}
          pool: ${{ inputs.pool }}
          revert: ${{ inputs.revert }}
          dry-run: ${{ inputs.dry-run }}
          wait: ${{ github.event_name == 'issue_comment' && inputs.comment-wait || inputs.wait }}
          fail-on: ${{ inputs.fail-on }}
          app-id: ${{ inputs.app-id }}
          app-private-key: ${{ secrets.app-private-key }}
          aws-role: ${{ inputs.aws-role }}
          azure-client-id: ${{ inputs.azure-client-id }}
          azure-tenant-id: ${{ inputs.azure-tenant-id }}
          kubeconfig: ${{ secrets.kubeconfig }}
          kubelogin: ${{ inputs.kubelogin }}
          signing-key: ${{ secrets.signing-key }}
          notify-urls: ${{ secrets.notify-urls }}
          prometheus-url: ${{ inputs.prometheus-url }}
          prometheus-token: ${{ secrets.prometheus-token }}
