"""The `askdx` command, with one more registry entry."""

from pkgutil import resolve_name

from askdx.tasks.registry import INIT_FROM, TASKS
from askdx.tasks.spec import SettingsGroup, TaskSpec
from tests.toy.model.settings import LinearSettings

TASKS.append(
    TaskSpec(
        task="points",
        models=("linear",),
        package="tests.toy.task",
        settings_groups=(SettingsGroup(LinearSettings, {"input_scale": "input_scale"}, "W|b"),),
        presets={"default": {"learning_rate": 0.1, "weight_average": 1}},
        input_options=(INIT_FROM,),
        prediction_key="labels",
    )
)
# Imported only now, because the commands build their options from the registry.
resolve_name("askdx.cli:main")()
