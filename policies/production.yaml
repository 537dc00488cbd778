# An example, not built in: copy it to your repository's policies/ and give pools `policy: production`.
apiVersion: poolwarden/v1
kind: Policy
name: production

onGitChange: apply

# Undoing a new SKU or subnet replaces nodes, so a person decides. A count is cheap to put back.
onDrift:
  sku: propose
  subnets: propose
  count: revert
  settings: propose

# A change beyond these is blocked before anything is written. They cover reverts too.
limits:
  allowedSkus: ["m6i.*", "m7i.*", "Standard_D*s_v5"]
  maxCount: 200             # catches an extra zero
  maxScaleDown: 50%         # catches a missing one
  maxConcurrentRollouts: 2  # among the pools with this policy

# Nodes are replaced and removed only while people are at work. A drain that has begun finishes.
windows:
  - {days: mon-thu, from: "09:00", to: "16:00", timezone: Europe/Berlin}
  - {days: fri, from: "09:00", to: "12:00", timezone: Europe/Berlin}
