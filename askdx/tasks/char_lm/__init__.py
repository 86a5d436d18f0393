"""The `lm` task: a character language model."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askdx.tasks.char_lm import evaluate, model, report, train
    from askdx.tasks.spec import check_task_modules

    check_task_modules(model, train, evaluate, report)
