# edit: {"web": {"sku": ["m5.large", "m6i.large"]}}
apiVersion: poolwarden/v1
kind: Pool
name: web
aws: {region: eu-west-1}
sku: [m5.large, M6i.large] # why
