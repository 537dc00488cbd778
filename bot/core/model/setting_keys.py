"""The keys that `settings` takes, so that a typo is caught without a cloud's SDK. A test holds them to it."""

from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple, TypeAlias

from bot.core.values import Value

Keys: TypeAlias = Mapping[str, "Keys | None"]
"""None for a value with no fixed keys of its own, such as a number or a mapping of labels."""


def _keys(plain: str = "", **nested: Keys) -> Keys:
    return {**dict.fromkeys(plain.split()), **nested}


EKS_KEYS: Final = _keys(
    "amiType capacityType diskSize labels nodeRole releaseVersion version",
    nodeRepairConfig=_keys(
        """enabled maxParallelNodesRepairedCount maxParallelNodesRepairedPercentage
        maxUnhealthyNodeThresholdCount maxUnhealthyNodeThresholdPercentage""",
        nodeRepairConfigOverrides=_keys(
            "minRepairWaitTimeMins nodeMonitoringCondition nodeUnhealthyReason repairAction"
        ),
    ),
    remoteAccess=_keys("ec2SshKey sourceSecurityGroups"),
    taints=_keys("effect key value"),
    updateConfig=_keys("maxUnavailable maxUnavailablePercentage updateStrategy"),
    warmPoolConfig=_keys("enabled maxGroupPreparedCapacity minSize poolState reuseOnScaleIn"),
)

AKS_KEYS: Final = _keys(
    """availabilityZones capacityReservationGroupID enableEncryptionAtHost enableFIPS enableNodePublicIP
    enableUltraSSD gpuInstanceProfile hostGroupID kubeletDiskType maxPods messageOfTheDay mode nodeLabels
    nodePublicIPPrefixID nodeTaints orchestratorVersion osDiskSizeGB osDiskType osSKU osType
    podIPAllocationMode podSubnetID proximityPlacementGroupID scaleDownMode scaleSetEvictionPolicy
    scaleSetPriority spotMaxPrice type workloadRuntime""",
    artifactStreamingProfile=_keys("enabled"),
    creationData=_keys("sourceResourceId"),
    gatewayProfile=_keys("publicIPPrefixSize"),
    gpuProfile=_keys("driver", nvidia=_keys("managementMode")),
    kubeletConfig=_keys(
        """allowedUnsafeSysctls containerLogMaxFiles containerLogMaxSizeMB cpuCfsQuota cpuCfsQuotaPeriod
        cpuManagerPolicy failSwapOn imageGcHighThreshold imageGcLowThreshold podMaxPids
        topologyManagerPolicy"""
    ),
    linuxOSConfig=_keys(
        "swapFileSizeMB transparentHugePageDefrag transparentHugePageEnabled",
        sysctls=_keys(
            """fsAioMaxNr fsFileMax fsInotifyMaxUserWatches fsNrOpen kernelThreadsMax netCoreNetdevMaxBacklog
            netCoreOptmemMax netCoreRmemDefault netCoreRmemMax netCoreSomaxconn netCoreWmemDefault
            netCoreWmemMax netIpv4IpLocalPortRange netIpv4NeighDefaultGcThresh1 netIpv4NeighDefaultGcThresh2
            netIpv4NeighDefaultGcThresh3 netIpv4TcpFinTimeout netIpv4TcpKeepaliveProbes
            netIpv4TcpKeepaliveTime netIpv4TcpMaxSynBacklog netIpv4TcpMaxTwBuckets netIpv4TcpTwReuse
            netIpv4TcpkeepaliveIntvl netNetfilterNfConntrackBuckets netNetfilterNfConntrackMax vmMaxMapCount
            vmSwappiness vmVfsCachePressure"""
        ),
    ),
    localDNSProfile=_keys("kubeDNSOverrides mode state vnetDNSOverrides"),
    networkProfile=_keys(
        "applicationSecurityGroups",
        allowedHostPorts=_keys("portEnd portStart protocol"),
        dranet=_keys("mode"),
        nodePublicIPTags=_keys("ipTagType tag"),
    ),
    securityProfile=_keys("enableSecureBoot enableVTPM sshAccess"),
    upgradeSettings=_keys(
        "drainTimeoutInMinutes maxSurge maxUnavailable nodeSoakDurationInMinutes undrainableNodeBehavior"
    ),
    virtualMachinesProfile=_keys(
        scale=_keys(autoscale=_keys("maxCount minCount size"), manual=_keys("count size"))
    ),
    windowsProfile=_keys("disableOutboundNat"),
)


class UnknownKey(NamedTuple):
    path: tuple[str | int, ...]
    """The keys and list indexes that lead to its mapping."""
    key: str
    known: Keys
    """Those that the mapping takes."""


def unknown_keys(value: Value, keys: Keys, path: tuple[str | int, ...] = ()) -> Iterator[UnknownKey]:
    """One that is null asks for nothing, so it is left out."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from unknown_keys(item, keys, (*path, index))
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if key not in keys and item is not None:
                yield UnknownKey(path, key, keys)
            elif inner := keys.get(key):
                yield from unknown_keys(item, inner, (*path, key))
