# edit: {"b": {"sku": ["m7i.large"], "max": 7}, "c": {"sku": ["m5.large"]}}
- &base
  apiVersion: poolwarden/v1
  kind: Pool
  name: a
  aws: {region: eu-west-1}
  sku: &sku m6i.large
  count: {min: 1, max: 3}
- <<: *base
  name: b
- <<: *base
  name: c
  sku: *sku # shared
