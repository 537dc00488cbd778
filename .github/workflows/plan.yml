# Call this on pull_request, with contents: read, id-token: write and pull-requests: write.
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
    # Forks and Dependabot get no identity, and so no plan.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 20
    concurrency:
      group: poolwarden-plan-${{ inputs.root }}-${{ github.event.pull_request.number }}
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
          fetch-depth: 2 # the trial merge and its first parent, the base branch
      - name: Check out the action, at this workflow's own commit
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: poolwarden
          persist-credentials: false
      - uses: ./poolwarden
        with:
          command: plan
          path: specs
          root: ${{ inputs.root }}
          changed-since: HEAD^1
          comment: ${{ github.event.pull_request.number }}
          aws-role: ${{ inputs.aws-role }}
          azure-client-id: ${{ inputs.azure-client-id }}
          azure-tenant-id: ${{ inputs.azure-tenant-id }}
          kubeconfig: ${{ secrets.kubeconfig }}
