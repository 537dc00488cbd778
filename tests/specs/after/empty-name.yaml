# edit: {"web": {"cloudName": "1.30"}}
apiVersion: poolwarden/v1
kind: Pool
name: web
aws: {region: eu-west-1}
cloudName: "1.30"  # the bot fills this in
count: 3
