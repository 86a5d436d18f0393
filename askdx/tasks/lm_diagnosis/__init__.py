"""`diagnosis --model lm`: ranks diseases by a language model's likelihood."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askdx.tasks.diagnosis import evaluate, plots, report
    from askdx.tasks.lm_diagnosis import model, train
    from askdx.tasks.spec import check_task_modules

    check_task_modules(model, train, evaluate, report, plots)
