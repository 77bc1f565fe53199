#!/usr/bin/env python3
"""Holds the timing model against its references, and rewrites the tables and the plot of docs/accuracy.md.

With --card, it measures programs on a real GPU under Nsight Compute instead, and prints a table of references.
"""

import argparse
import csv
import json
import math
import os
import re
import resource
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS, HELD_OUT, MICRO = ROOT / "tests/programs/workloads", ROOT / "benches/held_out", ROOT / "benches/micro"
PAGE, PLOT = ROOT / "docs/accuracy.md", ROOT / "docs/accuracy.svg"
CHANGES = {
    "scheduler_lrr": ["sm.scheduler=lrr"],
    "l1d_48kb": ["l1.size=48KiB", "l1.ways=6"],
    "dram_clock_half": ["clock.dram=462MHz"],
    "sms_8": ["sm.count=8"],
}
SETS = {
    "gpgpusim": (WORKLOADS / "gtx480.tsv", "gtx480-gpgpusim", "#1f77b4", "gtx480-gpgpusim against GPGPU-Sim"),
    "h100": (WORKLOADS / "h100.tsv", "h100", "#2ca02c", "h100 against the card"),
    "development": (ROOT / "benches/development/h100.tsv", "h100", "#9467bd", "h100, further programs"),
    "held-out": (HELD_OUT / "h100.tsv", "h100", "#d62728", "h100, held-out programs"),
}

Rows = list[dict[str, Any]]
Points = list[tuple[float, float]]


def execute(*command: object) -> tuple[str, float]:
    """A command's output and its CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def build(source: Path) -> Path:
    binary = ROOT / "target/accuracy" / source.stem
    inputs = [source, WORKLOADS / "workload.cuh", MICRO / "micro.cuh"]
    if not binary.exists() or binary.stat().st_mtime < max(path.stat().st_mtime for path in inputs):
        binary.parent.mkdir(parents=True, exist_ok=True)
        # The references belong to the PTX of this version.
        nvcc = os.environ.get("NVCC") or execute(ROOT / "scripts/fetch-cuda", "12.4")[0].strip()
        flags = re.match(r"// nvcc: (.*)", source.read_text())
        execute(nvcc, "-O2", "-w", *(flags[1].split() if flags else []), source, "-o", binary)
    return binary


def simulate(
    source: Path, gpu: str, *arguments: str, sets: Sequence[str] = (), cores: int = 1
) -> tuple[Rows, str, float]:
    """A run's launches, its output and its CPU seconds."""
    binary = build(source)
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder) / "stats.json"
        options = ["--quiet", f"--threads={cores}", f"--gpu={gpu}", f"--stats={stats}", *(f"--set={s}" for s in sets)]
        output, seconds = execute(args.warpsim, "run", *options, "--", binary, *arguments)
        return json.loads(stats.read_text())["kernels"], output, seconds


def reference(path: Path, key: str = "workload") -> dict[str, Rows]:
    groups: dict[str, Rows] = defaultdict(list)
    for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t"):
        groups[row[key]].append(row)
    return groups


def total(rows: Rows, column: str) -> float:
    return sum(float(row[column]) for row in rows)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], summary: str) -> str:
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    return summary + "\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def summarise(errors: list[float]) -> str:
    return f"The mean error is **{fmean(errors):.1%}** and the worst {max(errors):.1%}."


def accuracy(name: str) -> str:
    path, gpu, _, _ = SETS[name]
    rows, errors = [], []
    for program, wanted in reference(path).items():
        launches, _, _ = simulate(path.with_name(f"{program}.cu"), gpu, "large" if gpu == "h100" else "small")
        pairs = [(float(want["cycles"]), float(got["cycles"])) for want, got in zip(wanted, launches, strict=True)]
        points[name] += pairs
        errors.append(fmean(abs(got / want - 1) for want, got in pairs))
        cycles = [f"{total(side, 'cycles'):,.0f}" for side in (wanted, launches)]
        rows.append([program, len(pairs), *cycles, f"{errors[-1]:.1%}"])
    return table(["Program", "Launches", "Reference cycles", "Simulated cycles", "Error"], rows, summarise(errors))


def sensitivity() -> str:
    baselines, rows, errors = reference(WORKLOADS / "gtx480.tsv"), [], []
    for program, changes in reference(WORKLOADS / "gtx480_sensitivity.tsv").items():
        runs = [[], *(CHANGES[row["change"]] for row in changes)]
        source = WORKLOADS / f"{program}.cu"
        base, *changed = (total(simulate(source, "gtx480-gpgpusim", sets=sets)[0], "cycles") for sets in runs)
        wanted = [float(row["cycles"]) / total(baselines[program], "cycles") for row in changes]
        errors += [abs(cycles / base / want - 1) for cycles, want in zip(changed, wanted)]
        rows.append([program, *(f"{cycles / base:.2f} ({want:.2f})" for cycles, want in zip(changed, wanted))])
    return table(["Program", *(f"`{' '.join(sets)}`" for sets in CHANGES.values())], rows, summarise(errors))


def bandwidth() -> str:
    (launch,), _, _ = simulate(WORKLOADS / "triad.cu", "gtx480", "large")
    rate = 12 * 2**24 / launch["microseconds"] / 1e3
    return f"The large `triad` streams {rate:.1f} GB/s on `gtx480`, **{rate / 177.4:.0%}** of the card's peak.\n"


def micro() -> str:
    rows = []
    for program, measured in reference(MICRO / "h100.tsv", "program").items():
        # The bandwidths of the whole GPU would take many minutes.
        prefix = "one_sm" if program == "bandwidth" else ""
        wanted = [row for row in measured if row["name"].startswith(prefix)]
        lines = simulate(MICRO / f"{program}.cu", "h100", prefix)[1].splitlines()
        ratios = {w["name"]: float(line.split()[1]) / float(w["value"]) for w, line in zip(wanted, lines, strict=True)}
        far = [f"`{name}` {ratio:.2f}" for name, ratio in ratios.items() if not 0.67 < ratio < 1.5]
        rows.append([program, len(ratios), f"{median(abs(r - 1) for r in ratios.values()):.1%}", ", ".join(far)])
    headings = ["Program", "Figures", "Median error", "Off by half or more (simulated / measured)"]
    return table(headings, rows, "These set the model's parameters, so they show only what it cannot express.")


def speed() -> str:
    _, yardstick = execute("sh", "-c", "head -c 1G /dev/zero | gzip -1 > /dev/null")
    yardstick -= execute("sh", "-c", "head -c 1G /dev/zero | cat > /dev/null")[1]
    rows, ratios = [], []
    for program, (peer,) in reference(WORKLOADS / "gpgpusim_speed.tsv").items():
        seconds = min(simulate(WORKLOADS / f"{program}.cu", "gtx480-gpgpusim")[2] for _ in range(3))
        theirs = float(peer["timing_cpu_s"]) * yardstick / float(peer["native_yardstick_s"])
        ratios.append(theirs / seconds)
        rows.append([program, f"{theirs:.1f}", f"{seconds:.3f}", f"{ratios[-1]:.0f}"])
    summary = f"The geometric mean is **{geometric_mean(ratios):.0f} times** as fast, and the least {min(ratios):.0f}."
    return table(["Program", "GPGPU-Sim, s", "warpsim, s", "Ratio"], rows, summary)


def threads() -> str:
    rows, ratios = [], []
    for program in "bfs", "conv", "gemm_tiled", "spmv", "stencil", "triad":
        runs = [simulate(WORKLOADS / f"{program}.cu", "h100", "large", cores=cores)[0] for cores in (1, 2)]
        one, two = (sum(launch["host"]["seconds"] for launch in run) for run in runs)
        ratios.append(one / two)
        rows.append([program, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"])
    summary = f"Two threads are **{geometric_mean(ratios):.2f} times** as fast as one, in the geometric mean."
    return table(["Program", "One thread, s", "Two threads, s", "Ratio"], rows, summary)


def plot() -> str:
    """Simulated against reference cycles, on logarithmic axes from 1,000 to 3,000,000."""

    def offset(cycles: float) -> float:
        return round(120 * (math.log10(cycles) - 3), 1)

    parts = ['<rect width="520" height="490" fill="white"/><path d="M80 440L500 20" stroke="#555"/>']
    for cycles in 10**3, 10**4, 10**5, 10**6:
        x, y = 80 + offset(cycles), 440 - offset(cycles)
        parts.append(f'<path d="M{x} 20V440M80 {y}H500" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="457" text-anchor="middle">{cycles:,}</text>')
        parts.append(f'<text x="75" y="{y + 4}" text-anchor="end">{cycles:,}</text>')
    parts.append('<text x="290" y="480" text-anchor="middle">Reference cycles</text>')
    parts.append('<text transform="translate(16 140) rotate(-90)" text-anchor="middle">Simulated cycles</text>')
    for position, (name, (_, _, colour, label)) in enumerate(SETS.items()):
        parts.append(f'<text x="90" y="{36 + 16 * position}" fill="{colour}">&#9679; {label}</text>')
        for want, got in points[name]:
            centre = f'cx="{80 + offset(want):.1f}" cy="{440 - offset(got):.1f}"'
            parts.append(f'<circle {centre} r="3.5" fill="{colour}" opacity="0.7"/>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" width="520" height="490" font-family="Arial" font-size="12">'
    return "\n".join([opening, *parts, "</svg>\n"])


def measure_on_card(sources: list[Path]) -> None:
    """Prints the median of three runs, with the caches as the program leaves them."""
    metrics = ["gpc__cycles_elapsed.max", "smsp__inst_executed.sum", "launch__registers_per_thread"]
    options = ["--csv", "--cache-control=none", "--clock-control=none", f"--metrics={','.join(metrics)}"]
    print("workload\tlaunch\tkernel\tcycles\tsass_warp_instructions\tregisters")
    for source in sources:
        launches: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for _ in range(3):
            lines = execute("ncu", *options, build(source), "large")[0].splitlines()
            for row in csv.DictReader(line for line in lines if line.startswith('"')):
                launch = launches[row["ID"], row["Kernel Name"].split("(")[0]]
                launch[row["Metric Name"]].append(int(row["Metric Value"].replace(",", "")))
        for identity, values in launches.items():
            print(source.stem, *identity, *(median(values[metric]) for metric in metrics), sep="\t")


def rewrite(sections: dict[str, Callable[[], str]]) -> None:
    for name, measure in sections.items():
        if not args.only or name in args.only:
            text = measure()
            print(f"{name}: {text.splitlines()[0]}", flush=True)
            before, marker, rest = PAGE.read_text().partition(f"<!-- {name} -->\n")
            PAGE.write_text(before + marker + text + rest[rest.index("<!-- end -->") :])
    if all(points[name] for name in SETS):
        PLOT.write_text(plot())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--warpsim", default=ROOT / "target/release/warpsim", help="the command to measure")
parser.add_argument("--only", nargs="+", metavar="SECTION", help="rewrite only these tables")
parser.add_argument("--card", nargs="+", type=Path, metavar="SOURCE", help="measure these programs on a real GPU")
args = parser.parse_args()
points: dict[str, Points] = defaultdict(list)
if args.card:
    measure_on_card(args.card)
else:
    rewrite(
        {
            "gpgpusim": lambda: accuracy("gpgpusim"),
            "sensitivity": sensitivity,
            "bandwidth": bandwidth,
            "h100": lambda: accuracy("h100"),
            "development": lambda: accuracy("development"),
            "held-out": lambda: accuracy("held-out"),
            "speed": speed,
            "threads": threads,
            "micro": micro,
        }
    )
