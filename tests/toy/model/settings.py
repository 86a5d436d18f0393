from dataclasses import dataclass

from askdx.engine.settings import ValidatedSettings, setting


@dataclass(frozen=True)
class LinearSettings(ValidatedSettings):
    input_scale: float = setting(1.0, "The factor on each coordinate.", min=0)
