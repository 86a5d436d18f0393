"""The `tagger` task: finds medical terms in text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askdx.tasks.spec import check_task_modules
    from askdx.tasks.tagger import evaluate, model, report, train

    check_task_modules(model, train, evaluate, report)
