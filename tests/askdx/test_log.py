"""Commands print each message once, and leave the logger as they found it."""

import logging

from askdx.log import deduplicate_logs, logger, suppress_logs
from tests.helpers import askdx

TABLE = "Clinic export\n\ndisease,given,asked\n" + "flu,fever,cough\ncold,cough,fever\n" * 5
TITLE_WARNING = "the header is on line 3"


def test_warning_about_a_file_is_printed_once_by_the_command_that_is_given_it(tmp_path):
    train_path, test_path, model = tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "model"
    for path in train_path, test_path:
        path.write_text(TABLE)
    stderr = askdx("train", "--model=frequency", "--data", train_path, "--out", model).stderr
    assert stderr.count(TITLE_WARNING) == 1 and "Read 10 cases" in stderr
    # Evaluation also reads the training data again, to count the overlap.
    stderr = askdx("evaluate", model, "--data", test_path).stderr
    assert stderr.count(TITLE_WARNING) == 1 and f"{test_path}: {TITLE_WARNING}" in stderr
    assert (logger.handlers, logger.filters, logger.level) == ([], [], logging.NOTSET)


def test_filters_apply_only_inside_their_blocks(caplog):
    with suppress_logs():
        logger.warning("suppressed")
    with suppress_logs(False), deduplicate_logs():
        for message in "a", "b", "a":
            logger.warning(message)
    logger.warning("a")
    assert caplog.messages == ["a", "b", "a"]
