# edit: {"web": {"sku": ["m7i.large"], "count": 5, "max": 9}}
apiVersion: poolwarden/v1
kind: Pool
name: web
aws: {region: eu-west-1}
sku:   'm7i.large'   # why
count: { min: 1,max: "9", desired: 5 }
