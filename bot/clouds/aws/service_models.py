"""botocore's descriptions of AWS's APIs, without the parts of an instance that poolwarden never reads.

botocore looks for every field that a model names in every instance of an answer, and EC2's instances have
some sixty. In a large fleet that would be the greatest cost of a plan.
"""

from typing import Any

from botocore.loaders import Loader

PARSED_FIELDS: dict[str, dict[str, tuple[str, ...]]] = {
    "ec2": {
        "Reservation": ("Instances",),
        "Instance": ("ImageId", "InstanceId", "InstanceType", "SubnetId"),
    },
    "autoscaling": {
        "Instance": (
            "AvailabilityZone",
            "HealthStatus",
            "InstanceId",
            "InstanceType",
            "LifecycleState",
            "ProtectedFromScaleIn",
            "WeightedCapacity",
        ),
    },
}
"""By service and shape. Answers lack any other field of these shapes, so add one here before reading it."""


class TrimmedModels(Loader):
    def load_service_model(self, service_name: str, type_name: str, api_version: str | None = None) -> Any:
        model: Any = super().load_service_model(service_name, type_name, api_version)
        if type_name == "service-2":
            for name, fields in PARSED_FIELDS.get(service_name, {}).items():
                shape = model["shapes"][name]
                shape["members"] = {field: shape["members"][field] for field in fields}
        return model
