"""A run's settings: how defaults, presets and options combine, and how they are stored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, TypeVar, cast

from askdx import stored_keys
from askdx.engine.settings import TrainingSettings, ValidatedSettings
from askdx.errors import InputError
from askdx.tasks.registry import TASKS, TRAINING, get_task_spec
from askdx.tasks.spec import TaskSpec

SPLIT_VERSION = 2  # of new runs: duplicates stay together, and every disease is trained on

GroupT = TypeVar("GroupT", bound=ValidatedSettings)


def _select_fields(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    return {each.name: values[each.name] for each in fields(cls) if each.name in values}


@dataclass(frozen=True)
class Settings:
    """The general settings, and one dataclass for each of the task's settings groups.

    Index it by a group's class: `settings[InquirySettings].dropout`.
    """

    groups: dict[type[ValidatedSettings], ValidatedSettings]
    task: str
    model: str
    preset: str = "default"
    data: str = "demo"
    encoding: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # from --column and --sheet
    simulated: bool = False
    own_words: bool = False  # whether the training cases had text
    # How validation data is held out. Stored runs that lack the key used version 1.
    split_version: int = 1

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Settings":
        """Build from values by field name. A missing one comes from the preset or the default."""
        spec = get_task_spec(values.get("task", TASKS[0].task), values.get("model"))
        preset = spec.presets[values.get("preset", cls.preset)]
        values = {"task": spec.task, "model": spec.models[0]} | preset | values
        classes = [group.settings_class for group in (*spec.settings_groups, TRAINING)]
        groups = {each: each(**_select_fields(each, values)) for each in classes}
        return cls(groups, **_select_fields(cls, values))

    def to_dict(self) -> dict[str, Any]:
        """Return every value by field name, as `from_dict` takes them."""
        values = asdict(self)
        for group_values in values.pop("groups").values():
            values |= group_values
        return values

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Settings":
        """The inverse of `to_stored`. A setting that is newer than the file gets its default."""
        task, model = stored["task"], stored["model"]
        specs = [spec for spec in TASKS if spec.task == task and model in spec.models]
        if not specs or stored["preset"] not in specs[0].presets:
            raise stored_keys.FormatError(
                f"task {task!r} with model {model!r} and preset {stored['preset']!r} "
                "needs a newer askdx: upgrade askdx"
            )
        field_names = dict(stored_keys.GENERAL_SETTINGS)
        for group in (*specs[0].settings_groups, TRAINING):
            field_names |= group.stored_keys
        stored_keys.check_keys("settings", stored, field_names)
        return cls.from_dict({field_names[key]: value for key, value in stored.items()})

    def to_stored(self) -> dict[str, Any]:
        """Return every value by stored key."""
        stored = stored_keys.encode_fields(stored_keys.GENERAL_SETTINGS, self)
        for group in (*self.spec.settings_groups, TRAINING):
            stored |= stored_keys.encode_fields(group.stored_keys, self[group.settings_class])
        return stored

    def __getitem__(self, settings_class: type[GroupT]) -> GroupT:
        """Return one settings group. Raise KeyError if the task does not use it."""
        return cast(GroupT, self.groups[settings_class])

    @property
    def training(self) -> TrainingSettings:
        return self[TrainingSettings]

    @property
    def spec(self) -> TaskSpec:
        return get_task_spec(self.task, self.model)

    def replace_group(self, settings_class: type[ValidatedSettings], **changes: Any) -> "Settings":
        """Return a copy in which `changes` replace fields of one settings group."""
        group = replace(self[settings_class], **changes)
        return replace(self, groups=self.groups | {settings_class: group})

    def check_options_apply(self, names: set[str]) -> None:
        """Raise InputError if one of `names` is neither a setting nor an input of this task."""
        known_names = {*self.to_dict(), *(option.name for option in self.spec.input_options)}
        if unknown_names := names - known_names:
            raise InputError(
                f"{option_name(min(unknown_names))} does not apply to {self.spec.name}"
            )


def option_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")
