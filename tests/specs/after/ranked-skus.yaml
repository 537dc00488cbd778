# edit: {"web": {"sku": ["c.large", "a.large"]}}
apiVersion: poolwarden/v1
kind: Pool
name: web
aws: {region: eu-west-1}
sku:
# fast
- c.large
- a.large # cheap
count: 3
