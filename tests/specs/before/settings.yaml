# edit: {"web": {"settings.nodeLabels": {"tier": "1", "spot": "on"}, "settings.availabilityZones": ["1", "3"], "settings.kubeletConfig": null, "settings.maxPods": 50}}
apiVersion: poolwarden/v1
kind: Pool
name: web
aks:
    subscription: s1
    resourceGroup: rg
    cluster: prod
    settings:
        availabilityZones: [1, 2]
        kubeletConfig: # tuned
            podMaxPids: 9
        nodeLabels:
            tier: 1 # stays
            old: x
