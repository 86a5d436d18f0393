"""The `inquiry` task: ranks the symptoms to ask about, given a disease."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askdx.tasks.inquiry import evaluate, model, plots, report, train
    from askdx.tasks.spec import check_task_modules

    check_task_modules(model, train, evaluate, report, plots)
