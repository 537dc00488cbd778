"""Short ways to write Terraform's states and plans."""

from tests.support.spec_files import SUBNET

ACCOUNT = "111111111111"
GROUP_ID = "/subscriptions/s1/resourceGroups/rg/providers"
CLUSTER_ID = f"{GROUP_ID}/Microsoft.ContainerService/managedClusters/prod"
SCALE_SET_ID = f"{GROUP_ID}/Microsoft.Compute/virtualMachineScaleSets/web"

ASG = "aws_autoscaling_group.web"
TEMPLATE = "aws_launch_template.web"
NODE_GROUP = "aws_eks_node_group.web"
NODE_POOL = "azurerm_kubernetes_cluster_node_pool.web"
CLUSTER = "azurerm_kubernetes_cluster.prod"
LINUX = "azurerm_linux_virtual_machine_scale_set.web"
WINDOWS = "azurerm_windows_virtual_machine_scale_set.web"
FLEXIBLE = "azurerm_orchestrated_virtual_machine_scale_set.web"
SETTING = "azurerm_monitor_autoscale_setting.web"


def asg(name="web", account=ACCOUNT, **more):
    return {
        "id": name,
        "name": name,
        "arn": f"arn:aws:autoscaling:eu-west-1:{account}:autoScalingGroup:1:autoScalingGroupName/{name}",
        "desired_capacity": 3,
        "min_size": 1,
        "max_size": 5,
        "vpc_zone_identifier": ["subnet-a"],
        "launch_template": following("$Latest"),
        "mixed_instances_policy": [],
        "suspended_processes": [],
        "tag": [],
    } | more


def following(version, template="lt-1"):
    return [{"id": template, "version": version}]


def overrides(*types):
    listed = [{"instance_type": each} for each in types]
    return [{"launch_template": [{"launch_template_specification": [{}], "override": listed}]}]


def tag_blocks(tags):
    return [{"key": key, "value": value} for key, value in tags.items()]


def template(**more):
    return {"id": "lt-1", "instance_type": "m5.large", "latest_version": 2, "default_version": 2} | more


def node_group(name="web", **more):
    return {
        "arn": f"arn:aws:eks:eu-west-1:{ACCOUNT}:nodegroup/prod/{name}/1",
        "cluster_name": "prod",
        "node_group_name": name,
        "instance_types": ["m5.large"],
        "subnet_ids": ["subnet-a"],
        "scaling_config": [{"desired_size": 3, "min_size": 1, "max_size": 5}],
        "labels": {"team": "shop"},
        "taint": [{"key": "gpu", "value": "", "effect": "NO_SCHEDULE"}],
        "version": "1.33",
    } | more


def agent_pool(name="web", **more):
    return {
        "name": name,
        "vm_size": "Standard_D2s_v5",
        "vnet_subnet_id": SUBNET,
        "node_count": 3,
        "auto_scaling_enabled": False,
        "min_count": 0,
        "max_count": 0,
        "tags": {},
    } | more


def node_pool(name="web", **more):
    return agent_pool(name, id=f"{CLUSTER_ID}/agentPools/{name}", kubernetes_cluster_id=CLUSTER_ID) | more


def cluster(name="web", **more):
    return {
        "id": CLUSTER_ID,
        "name": "prod",
        "resource_group_name": "rg",
        "default_node_pool": [agent_pool(name, **more)],
    }


def scale_set(subnet=SUBNET, **more):
    cards = [
        {"primary": False, "ip_configuration": [{"primary": True, "subnet_id": f"{SUBNET}-backend"}]},
        {"primary": True, "ip_configuration": [{"primary": True, "subnet_id": subnet}]},
    ]
    named = {"id": SCALE_SET_ID, "name": "web", "resource_group_name": "rg"}
    return named | {"sku": "Standard_D2s_v5", "instances": 3, "network_interface": cards, "tags": {}} | more


def autoscale_setting(lowest, highest):
    nightly = {"recurrence": [{"days": ["Monday"]}], "capacity": [{"minimum": 0, "maximum": 1}]}
    usual = {"recurrence": [], "capacity": [{"minimum": lowest, "maximum": highest}]}
    return {"enabled": True, "target_resource_id": SCALE_SET_ID.upper(), "profile": [nightly, usual]}


def _named(resource):
    kind, name = resource.split(".")
    return {"mode": "managed", "type": kind, "name": name}


def stored(resource, values, *, module=None, key=None, **instance):
    instances = [{"attributes": values, **({} if key is None else {"index_key": key}), **instance}]
    return _named(resource) | {"instances": instances} | ({"module": module} if module else {})


def state(*resources):
    return {"version": 4, "terraform_version": "1.11.5", "lineage": "1", "resources": list(resources)}


def shown(stored_state):
    """The same state as `show -json` has it."""
    modules = {}
    for each in stored_state["resources"]:
        for instance in each["instances"]:
            resource = _named(f"{each['type']}.{each['name']}") | {"values": instance["attributes"]}
            modules.setdefault(each.get("module"), []).append(resource | {"index": instance.get("index_key")})
    root = {"resources": modules.pop(None, [])}
    root["child_modules"] = [{"address": address, "resources": held} for address, held in modules.items()]
    return {"format_version": "1.0", "values": {"root_module": root}}


def change(resource, before, after, *, module=None, key=None, actions=None, **more):
    usual = "create" if before is None else "delete" if after is None else "update"
    place = {"index": key} | ({"module_address": module} if module else {})
    return (
        _named(resource)
        | place
        | {"change": {"actions": actions or [usual], "before": before, "after": after, **more}}
    )


def same(resource, values, **place):
    return change(resource, values, values, actions=["no-op"], **place)


def plan(*changes, **more):
    return {"format_version": "1.2", "planned_values": {}, "resource_changes": list(changes), **more}
