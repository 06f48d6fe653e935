"""A study's files: tidy CSV and JSON, plots as SVG, and the HTML report."""

import io
from collections.abc import Iterator, Sequence

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from asr.transcript import Json
from pipeline.evaluation.metrics import ROUGES
from pipeline.evaluation.study.statistics import Estimate, compare_methods, summarize_rows
from pipeline.exports.templates import templates
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.serialize import to_csv, to_json
from summarize.notes import PAPER_METHODS

_TITLES = {"hit": "hit", "rouge2": "ROUGE-2 F, as read", "rouge2_true_words": "ROUGE-2 F, true words"}


class StudyResults:
    def __init__(self, summary: Sequence[Json]) -> None:
        self.cells = {
            (s["condition"], s["method"], s["ratio"], s["metric"]): Estimate(*(100 * s[k] for k in Estimate._fields))
            for s in summary
        }
        self.conditions, self.methods, self.ratios = (
            list(dict.fromkeys(key[i] for key in self.cells)) for i in range(3)
        )
        self.errors = {c: self.cells[c, self.methods[0], self.ratios[0], "error_rate"].mean for c in self.conditions}
        self.conditions.sort(key=self.errors.__getitem__)
        self.systems = [method for method in PAPER_METHODS if method in self.methods]

    def improvements(self) -> Iterator[tuple[str, str, list[float]]]:
        """The paper's Table 1: the best relative improvement on LTE, in percent, at each ratio."""
        for condition in self.conditions if self.systems[:1] == ["lte"] and len(self.systems) > 1 else ():
            for kind in ROUGES:
                means = [
                    [self.cells[condition, m, ratio, f"rouge{kind}"].mean for m in self.systems]
                    for ratio in self.ratios
                ]
                yield (
                    condition,
                    f"ROUGE-{kind}",
                    [100 * (max(others) / base - 1) if base else 0.0 for base, *others in means],
                )


def quality_plot(results: StudyResults) -> Figure:
    figure = Figure((3.3 * len(_TITLES) + 1, 2.7 * len(results.ratios) + 0.8), layout="constrained")
    grid = figure.subplots(len(results.ratios), len(_TITLES), sharex=True, squeeze=False)
    for ratio, row in zip(results.ratios, grid):
        for (metric, title), axes in zip(_TITLES.items(), row):
            for number, method in enumerate(results.methods):
                points = [
                    (results.errors[c], *results.cells[key])
                    for c in results.conditions
                    if (key := (c, method, ratio, metric)) in results.cells
                ]
                if points:
                    x, mean, low, high = zip(*points)
                    axes.plot(
                        x, mean, "o--" if "without" in method else "o-", color=f"C{number}", label=method, markersize=3
                    )
                    axes.fill_between(x, low, high, color=f"C{number}", alpha=0.1, linewidth=0)
            axes.set_title(f"{title}, ratio {ratio:.0%}", fontsize=10)
    figure.supxlabel("error rate (%)", fontsize=10)
    figure.legend(*grid[0, 1].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def systems_plot(results: StudyResults) -> Figure:
    """The paper's Figure 2, with a row for each condition."""
    figure = Figure((11, 2.0 * len(results.conditions) + 0.6), layout="constrained")
    grid = figure.subplots(len(results.conditions), len(ROUGES), squeeze=False)
    width = 0.8 / len(results.systems)
    for condition, row in zip(results.conditions, grid):
        row[0].set_ylabel(condition, fontsize=9, parse_math=False)
        for kind, axes in zip(ROUGES, row):
            for number, method in enumerate(results.systems):
                cells = [results.cells[condition, method, ratio, f"rouge{kind}"] for ratio in results.ratios]
                whiskers = [[max(0, c.mean - c.low) for c in cells], [max(0, c.high - c.mean) for c in cells]]
                places = [i - 0.4 + width * (number + 0.5) for i in range(len(cells))]
                axes.bar(
                    places, [c.mean for c in cells], width, yerr=whiskers, label=method, error_kw={"linewidth": 0.6}
                )
            axes.set_xticks(range(len(results.ratios)), [f"{ratio:.0%}" for ratio in results.ratios])
            axes.set_title(f"ROUGE-{kind} F", fontsize=10)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def _svg(figure: Figure, name: str) -> str:
    buffer = io.StringIO()
    with rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):  # the same bytes for the same figures
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def write_report(output: OutputFolder, rows: Sequence[Json], settings: Json, versions: Json) -> str:
    summary, tests = summarize_rows(rows, settings["seed"]), compare_methods(rows, settings["seed"])
    for name, table in (("results", rows), ("summary", summary), ("tests", tests)):
        output.write(f"{name}.csv", to_csv(table))
    output.write(
        "study.json",
        to_json({"settings": settings, "versions": versions, "summary": summary, "tests": tests, "results": rows}),
    )
    results, plots = StudyResults(summary), {}
    for name, draw in {"quality": quality_plot, **({"systems": systems_plot} if results.systems else {})}.items():
        output.write(f"{name}.svg", (svg := _svg(draw(results), name)).encode())
        plots[name] = Markup(svg[svg.index("<svg") :])
    against = {name: sorted({row[f"{name}_against"] for row in rows}) for name in ("hit", "rouge")}
    about = {
        "results": results,
        "plots": plots,
        "tests": tests,
        "settings": settings,
        "versions": versions,
        "against": against,
    }
    return output.write("report.html", templates().get_template("study.html").render(language="en", **about).encode())
