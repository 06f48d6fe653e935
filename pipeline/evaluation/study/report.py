"""A study's files: tidy CSV and JSON, plots as SVG, and the HTML report."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from asr.transcript import Json
from pipeline.evaluation.metrics import ROUGE_KINDS
from pipeline.evaluation.study.statistics import CellKey, Estimate, compare_methods, summarize_rows
from pipeline.exports.templates import templates
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.serialize import to_csv, to_json
from summarize.options import PAPER_METHODS

_PLOTTED_METRIC_TITLES = {"hit": "hit", "rouge2": "ROUGE-2 F, as read", "rouge2_true_words": "ROUGE-2 F, true words"}


class Improvement(NamedTuple):
    """A row of the report's version of Table 1 in Chen et al. 2011."""

    condition: str
    measure: str  # such as "ROUGE-2"
    gains: list[float]  # at each ratio, the best system's relative improvement on LTE, in percent


class StudyResults:
    """The rows of summary.csv, indexed for the plots and for study.html, which reads these attributes by name.

    Attributes:
        cells: The estimate for each condition, method, ratio and metric, in percent.
        conditions: The conditions' names, lowest error rate first.
        methods: The methods' labels, including those of the default's ablations.
        ratios: The summary lengths, as shares of the words.
        errors: Each condition's mean error rate, in percent.
        systems: Those of the methods that are systems of Chen et al. 2011.
    """

    def __init__(self, summary: Sequence[Json]) -> None:
        self.cells = {CellKey.of(row, row["metric"]): _in_percent(row) for row in summary}
        self.conditions = list(dict.fromkeys(key.condition for key in self.cells))
        self.methods = list(dict.fromkeys(key.method for key in self.cells))
        self.ratios = list(dict.fromkeys(key.ratio for key in self.cells))
        self.errors = {  # the same for every method and ratio
            condition: self.cells[CellKey(condition, self.methods[0], self.ratios[0], "error_rate")].mean
            for condition in self.conditions
        }
        self.conditions.sort(key=self.errors.__getitem__)
        self.systems = [method for method in PAPER_METHODS if method in self.methods]

    def improvements(self) -> Iterator[Improvement]:
        """Yield a row for each condition and kind of ROUGE, if the study has LTE and another of the paper's systems."""
        if len(self.systems) < 2 or self.systems[0] != "lte":
            return
        for condition in self.conditions:
            for kind in ROUGE_KINDS:
                means_by_ratio = [
                    [self.cells[CellKey(condition, method, ratio, f"rouge{kind}")].mean for method in self.systems]
                    for ratio in self.ratios
                ]
                gains = [100 * (max(others) / lte - 1) if lte else 0.0 for lte, *others in means_by_ratio]
                yield Improvement(condition, f"ROUGE-{kind}", gains)


def _in_percent(row: Json) -> Estimate:
    return Estimate(100 * row["mean"], 100 * row["low"], 100 * row["high"])


def quality_plot(results: StudyResults) -> Figure:
    """Plot summary quality against error rate: a row for each ratio, a column for each metric, a line per method."""
    column_count = len(_PLOTTED_METRIC_TITLES)
    figure = Figure((3.3 * column_count + 1, 2.7 * len(results.ratios) + 0.8), layout="constrained")
    grid = figure.subplots(len(results.ratios), column_count, sharex=True, squeeze=False)
    for ratio, row in zip(results.ratios, grid):
        for (metric, title), axes in zip(_PLOTTED_METRIC_TITLES.items(), row):
            for index, method in enumerate(results.methods):
                points = [
                    (results.errors[condition], *results.cells[key])
                    for condition in results.conditions
                    if (key := CellKey(condition, method, ratio, metric)) in results.cells
                ]
                if points:
                    error_rates, means, lows, highs = zip(*points)
                    line_style = "o--" if "without" in method else "o-"  # ablations are dashed
                    axes.plot(error_rates, means, line_style, color=f"C{index}", label=method, markersize=3)
                    axes.fill_between(error_rates, lows, highs, color=f"C{index}", alpha=0.1, linewidth=0)
            axes.set_title(f"{title}, ratio {ratio:.0%}", fontsize=10)
    figure.supxlabel("error rate (%)", fontsize=10)
    figure.legend(*grid[0, 1].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def systems_plot(results: StudyResults) -> Figure:
    """Plot each system's ROUGE at each ratio, as in Figure 2 of Chen et al. 2011, with a row for each condition."""
    figure = Figure((11, 2.0 * len(results.conditions) + 0.6), layout="constrained")
    grid = figure.subplots(len(results.conditions), len(ROUGE_KINDS), squeeze=False)
    bar_width = 0.8 / len(results.systems)
    for condition, row in zip(results.conditions, grid):
        row[0].set_ylabel(condition, fontsize=9, parse_math=False)
        for kind, axes in zip(ROUGE_KINDS, row):
            for index, method in enumerate(results.systems):
                cells = [results.cells[CellKey(condition, method, ratio, f"rouge{kind}")] for ratio in results.ratios]
                means = [cell.mean for cell in cells]
                below = [max(0, cell.mean - cell.low) for cell in cells]
                above = [max(0, cell.high - cell.mean) for cell in cells]
                positions = [i - 0.4 + bar_width * (index + 0.5) for i in range(len(cells))]
                axes.bar(positions, means, bar_width, yerr=[below, above], label=method, error_kw={"linewidth": 0.6})
            axes.set_xticks(range(len(results.ratios)), [f"{ratio:.0%}" for ratio in results.ratios])
            axes.set_title(f"ROUGE-{kind} F", fontsize=10)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def _to_svg(figure: Figure, name: str) -> str:
    """Render a figure as SVG. A fixed hash salt and no date make the same figure give the same bytes."""
    buffer = io.StringIO()
    with rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def write_report(output: OutputFolder, rows: Sequence[Json], settings: Json, versions: Json) -> str:
    """Write all of a study's files, and return the name of its HTML report."""
    summary = summarize_rows(rows, settings["seed"])
    tests = compare_methods(rows, settings["seed"])
    for name, table in (("results", rows), ("summary", summary), ("tests", tests)):
        output.write(f"{name}.csv", to_csv(table))
    output.write(
        "study.json",
        to_json({"settings": settings, "versions": versions, "summary": summary, "tests": tests, "results": rows}),
    )
    results = StudyResults(summary)
    plotters = {"quality": quality_plot} | ({"systems": systems_plot} if results.systems else {})
    plots = {}
    for name, plot in plotters.items():
        svg = _to_svg(plot(results), name)
        output.write(f"{name}.svg", svg.encode())
        plots[name] = Markup(svg[svg.index("<svg") :])  # without the XML prolog, to go inline
    variables = {
        "results": results,
        "plots": plots,
        "tests": tests,
        "settings": settings,
        "versions": versions,
        "against": {metric: sorted({row[f"{metric}_against"] for row in rows}) for metric in ("hit", "rouge")},
    }
    html = templates().get_template("study.html").render(language="en", **variables)
    return output.write("report.html", html.encode())
