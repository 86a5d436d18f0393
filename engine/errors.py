"""The engine's exceptions."""


class DeviceError(RuntimeError):
    """A backend cannot perform the requested operation. The message suggests a remedy."""


class NoGpuError(DeviceError):
    """No GPU is available, as opposed to a GPU that fails. `--device auto` prints `summary`."""

    def __init__(self, message: str, summary: str = "") -> None:
        super().__init__(message)
        self.summary = summary or message


class DivergenceError(ArithmeticError):
    """The loss or a weight is not finite. Non-finite values are never saved."""


class TrainingFailedError(ArithmeticError):
    """Every epoch's selection metric was far above the starting model's, so no model was saved."""
