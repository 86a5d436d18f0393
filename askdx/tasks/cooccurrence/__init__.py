"""`diagnosis --model cooccurrence`: ranks diseases by a co-occurrence table."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askdx.tasks.cooccurrence import model, train
    from askdx.tasks.diagnosis import evaluate, plots, report
    from askdx.tasks.spec import check_task_modules

    check_task_modules(model, train, evaluate, report, plots)
