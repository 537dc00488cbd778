# edit: {"web": {"cloudName": "web-1"}}
# top
---
apiVersion: poolwarden/v1
kind: Pool
name: web
aws:
    region: eu-west-1   # Dublin ☘

# size
count: 3
...
