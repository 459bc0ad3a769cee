#!/usr/bin/env python3
"""Race the zoo and the other models at one thread and at two, and write the tables and the chart for the docs.

    report.py FOLDER [--rounds N]

FOLDER gets tables.md, leads.svg and each race's figures as JSON. A race whose figures are there is not run again.
"""

import argparse
import json
import statistics
from pathlib import Path

import engines
import matplotlib.pyplot as plt
import race
import zoo

Results = dict[str, dict]
Races = dict[str, Results]

TITLES = {
    "offramp": "Offramp",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "mnn": "MNN",
    "ncnn": "ncnn",
    "litert": "LiteRT",
}
THREADS = {1: "one thread", 2: "two threads"}
GROUPS = {"zoo": zoo.MODELS, "others": zoo.OTHERS}


def results_of(file: str, threads: int, rounds: int, folder: Path) -> Results:
    model = zoo.ZOO / file
    saved = folder / f"{model.stem}-{threads}.json"
    if not saved.exists():
        saved.write_text(json.dumps(race.race(model, ["offramp", *engines.PEERS[model.suffix]], threads, rounds)))
    results = json.loads(saved.read_text())
    print(f"{model.stem}, {THREADS[threads]}: lead {race.lead(results):.2f}", flush=True)
    return results


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + "\n"


def time_cell(result: dict | None) -> str:
    if result is None:
        return ""
    if "failed" in result:
        return "wrong" if result["failed"].startswith("wrong") else "fails"
    return f"{result['ms']:.0f}" if result["ms"] >= 100 else f"{result['ms']:.1f}"


def speed_table(races: Races) -> str:
    rows = [
        [model, *(time_cell(results.get(engine)) for engine in TITLES), f"{race.lead(results):.2f}"]
        for model, results in races.items()
    ]
    return table(["model", *TITLES.values(), "lead"], rows)


def opening_table(races: Races) -> str:
    def cells(results: Results, figure: str) -> list[str]:
        return [f"{results['offramp'][figure]:.0f}", f"{race.lead(results, figure):.2f}"]

    rows = [[model, *cells(results, "first_ms"), *cells(results, "peak_mib")] for model, results in races.items()]
    return table(["model", "first result, ms", "lead", "peak memory, MiB", "lead"], rows)


def summary_table(races: dict[int, Races]) -> str:
    def cell(threads: int, group: str, figure: str) -> str:
        leads = [race.lead(races[threads][Path(file).stem], figure) for file in GROUPS[group]]
        return f"{statistics.geometric_mean(leads):.2f} (worst {min(leads):.2f})"

    figures = {"speed": "ms", "time to the first result": "first_ms", "peak memory": "peak_mib"}
    rows = [
        [f"{title}, {group}", *(cell(threads, group, figure) for threads in THREADS)]
        for title, figure in figures.items()
        for group in GROUPS
    ]
    return table(["geometric mean of the leads", *THREADS.values()], rows)


def draw_chart(races: dict[int, Races], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "offramp", "font.size": 9})
    models = list(races[1])
    figure, axes = plt.subplots(figsize=(7.5, 1.2 + 0.3 * len(models)), layout="constrained")
    for (threads, label), shift, colour in zip(THREADS.items(), (-0.2, 0.2), ("#1f5fa8", "#8fbbe8"), strict=True):
        leads = [race.lead(races[threads][model]) for model in models]
        bars = axes.barh([row + shift for row in range(len(models))], leads, 0.4, label=label, color=colour)
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(models)), models)
    axes.set_ylim(len(models) - 0.4, -0.6)
    axes.set_xlabel("Offramp's speed over that of the fastest of ONNX Runtime, OpenVINO, LiteRT, MNN and ncnn")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    races = {
        threads: {
            Path(file).stem: results_of(file, threads, arguments.rounds, arguments.folder)
            for file in zoo.MODELS | zoo.OTHERS
        }
        for threads in THREADS
    }
    tables = summary_table(races) + "".join(map(speed_table, races.values())) + opening_table(races[1])
    (arguments.folder / "tables.md").write_text(tables)
    draw_chart(races, arguments.folder / "leads.svg")
    print(tables)


if __name__ == "__main__":
    main()
