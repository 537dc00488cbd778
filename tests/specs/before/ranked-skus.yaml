# edit: {"web": {"sku": ["c.large", "a.large"]}}
apiVersion: poolwarden/v1
kind: Pool
name: web
aws: {region: eu-west-1}
sku:
- a.large # cheap
- b.large # gone
# fast
- c.large
count: 3
