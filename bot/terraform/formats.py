"""The parts that are used of three formats: a state file, and `show -json` of a state and of a plan."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from bot.terraform.addresses import MODULE, NAME

Json: TypeAlias = dict[str, Any]
Name = Annotated[str, Field(pattern=f"^{NAME}$")]
ModuleAddress = Annotated[str, Field(pattern=f"^(?:{MODULE})?$")]


class Part(BaseModel):
    model_config = ConfigDict(strict=True, hide_input_in_errors=True)


class Named(Part):
    mode: Literal["managed", "data", "ephemeral"] = "managed"
    type: Name
    name: Name


class StoredInstance(Part):
    index_key: int | str | None = None
    deposed: str | None = None
    attributes: Json | None = None
    sensitive_attributes: list[list[Json]] | None = None


class StoredResource(Named):
    module: ModuleAddress = ""
    instances: list[StoredInstance] = []


class StateFile(Part):
    resources: list[StoredResource] = []


class ShownResource(Named):
    index: int | str | None = None
    deposed_key: str | None = None
    values: Json | None = None
    sensitive_values: Any = None


class ShownModule(Part):
    address: ModuleAddress = ""
    resources: list[ShownResource] = []
    child_modules: list["ShownModule"] = []


class ShownValues(Part):
    root_module: ShownModule = ShownModule()


class ShownState(Part):
    values: ShownValues = ShownValues()


class Change(Part):
    actions: Annotated[
        list[Literal["no-op", "create", "read", "update", "delete", "forget", "open"]], Field(min_length=1)
    ]
    before: Json | None = None
    after: Json | None = None
    after_unknown: Any = None
    before_sensitive: Any = None
    after_sensitive: Any = None
    replace_paths: list[list[Any]] = []


class ResourceChange(Named):
    module_address: ModuleAddress = ""
    index: int | str | None = None
    deposed: str | None = None
    change: Change


class ConfiguredResource(Named):
    provider_config_key: str = ""
    expressions: Json | None = None


class ModuleCall(Part):
    module: "ConfiguredModule | None" = None


class ConfiguredModule(Part):
    resources: list[ConfiguredResource] = []
    module_calls: dict[str, ModuleCall] = {}


class ProviderConfig(Part):
    name: str = ""
    expressions: Json | None = None


class Configuration(Part):
    provider_config: dict[str, ProviderConfig] = {}
    root_module: ConfiguredModule = ConfiguredModule()


class Plan(Part):
    resource_changes: list[ResourceChange] = []
    resource_drift: list[ResourceChange] = []
    prior_state: ShownState = ShownState()
    configuration: Configuration = Configuration()
    errored: bool = False
