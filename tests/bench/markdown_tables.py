"""Formats benchmark results as Markdown tables, and replaces the marked tables of a page."""

import re

NOT_RUN = "not run"
MARKED_TABLE = re.compile(r"^<!-- table:(\w+) -->\n(?:\n(?:\|.*\n)+)?", re.MULTILINE)


def format_table(header, rows):
    header_line, *row_lines = ("| " + " | ".join(row) + " |" for row in [header, *rows])
    return "\n".join([header_line, "|---" * len(header) + "|", *row_lines])


def format_metrics(result, *metrics):
    """The values of `metrics`, joined by slashes. `result` is None if it has not been run."""
    if result is None:
        return NOT_RUN
    return "/".join(f"{result[metric]:.3f}" for metric in metrics)


def format_results(title, results, columns):
    """A row for each of `results`. `columns` maps each metric to its header."""
    rows = [
        [name, *(format_metrics(result, metric) for metric in columns)]
        for name, result in results.items()
    ]
    return format_table([title, *columns.values()], rows)


def format_difference(metric, result, *baselines):
    """The signed difference in `metric` between `result` and the best of `baselines`."""
    if None in (result, *baselines):
        return NOT_RUN
    difference = result[metric] - max(baseline[metric] for baseline in baselines)
    return f"{round(difference, 3) + 0:+.3f}"  # Adding 0 turns -0.0 into 0.0.


def update_page(path, tables):
    """Replaces the table after each `<!-- table:NAME -->` with tables[NAME], if it is complete."""

    def replace_table(match):
        name = match[1]
        if NOT_RUN in tables[name]:
            print(f"{path.name}: table {name} is unchanged, since some of its cells were not run")
            return match[0]
        return f"<!-- table:{name} -->\n\n{tables[name]}\n"

    path.write_text(MARKED_TABLE.sub(replace_table, path.read_text()))
