# Call this on pull_request and merge_group, with no paths filter,
# and with contents: read, id-token: write and pull-requests: write.
name: poolwarden plan

on:
  workflow_call:
    inputs:
      root:
        description: The folder that holds pools/, if not the top.
        type: string
      aws-role:
        description: The ARN of a read-only role to assume by OIDC.
        type: string
      azure-client-id:
        description: The client id of a read-only identity to sign in as by OIDC.
        type: string
      azure-tenant-id:
        description: The tenant of azure-client-id.
        type: string
      kubelogin:
        description: A version of Azure's kubelogin to install, such as v0.2.19, for AKS.
        type: string
      fail-on-blocked:
        description: Fail if a changed pool is blocked.
        type: boolean
        default: false
      runs-on:
        description: The runner's label. It must be able to reach the clusters.
        type: string
        default: ubuntu-latest
    secrets:
      kubeconfig:
        description: The text of a read-only kubeconfig.

permissions: {}

jobs:
  validate:
    name: validate
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          path: specs
          persist-credentials: false
      - name: Check out the action, at this workflow's own commit
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: poolwarden
          persist-credentials: false
      - uses: ./poolwarden
        with:
          command: validate
          path: specs
          root: ${{ inputs.root }}

  plan:
    name: plan
    # Forks and Dependabot get no identity, and so no plan, until they are in the merge queue.
    if: >-
      github.event_name == 'merge_group'
      || (github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]')
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 20
    concurrency:
      group: poolwarden-plan-${{ inputs.root }}-${{ github.ref }}
      cancel-in-progress: true
    permissions:
      contents: read
      id-token: write # to sign in to the clouds
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          path: specs
          persist-credentials: false
          # A trial merge's first parent is the base branch. A queue may rebase any number of commits.
          fetch-depth: ${{ github.event_name == 'merge_group' && '0' || '2' }}
      - name: Check out the action, at this workflow's own commit
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: poolwarden
          persist-credentials: false
      - uses: ./poolwarden
        id: plan
        with:
          command: plan
          path: specs
          root: ${{ inputs.root }}
          changed-since: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
          comment: ${{ github.event.pull_request.number }}
          aws-role: ${{ inputs.aws-role }}
          azure-client-id: ${{ inputs.azure-client-id }}
          azure-tenant-id: ${{ inputs.azure-tenant-id }}
          kubeconfig: ${{ secrets.kubeconfig }}
          kubelogin: ${{ inputs.kubelogin }}
      - name: Fail if a changed pool is blocked
        if: inputs.fail-on-blocked && steps.plan.outputs.blocked != '0'
        run: echo "::error title=poolwarden::A changed pool is blocked. The plan says why." && exit 1
