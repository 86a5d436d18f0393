from askdx.io.tables import table_of
from askdx.tasks.reporting import format_evaluate_command


def render_report(report):
    return report["data"], [table_of(["Accuracy"], [[report["accuracy"]]])]


def list_next_commands(model, directory):
    return [format_evaluate_command(model, directory)]
