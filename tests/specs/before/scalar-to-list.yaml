# edit: {"web": {"sku": ["m5.large", "m6i.large"]}}
apiVersion: poolwarden/v1
kind: Pool
name: web
aws: {region: eu-west-1}
sku: M6i.large # why
