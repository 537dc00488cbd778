# edit: {"a": {"subnets": ["subnet-c", "subnet-b"]}, "b": {"subnets": ["subnet-c", "subnet-b"]}, "c": {"subnets": ["subnet-c", "subnet-b"]}, "d": {"subnets": ["subnet-c", "subnet-b"]}}
apiVersion: poolwarden/v1
kind: Pool
name: a
aws: {region: eu-west-1}
subnets: [ subnet-B,subnet-c ]
---
apiVersion: poolwarden/v1
kind: Pool
name: b
aws: {region: eu-west-1}
subnets: subnet-b, subnet-c
---
apiVersion: poolwarden/v1
kind: Pool
name: c
aws: {region: eu-west-1}
subnets:
  # zones
  - "subnet-b" # 1b
  - "subnet-c"
---
apiVersion: poolwarden/v1
kind: Pool
name: d
aws: {region: eu-west-1}
subnets: [
  subnet-b, # 1b
  subnet-c
]
