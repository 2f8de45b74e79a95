"""What the benchmarks share: running pgbench, repeating fairly, and printing ratios."""

import math
import re
import resource
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, Sequence, TypeVar

from harness import Endpoint

T = TypeVar("T")


@dataclass(frozen=True)
class PgbenchResult:
    transactions: int
    tps: float
    mean_ms: float
    latencies_ms: Sequence[float] = ()

    def percentile(self, percent: float) -> float:
        """In milliseconds. Needs a run with `latencies=True`."""
        return percentile(self.latencies_ms, percent)


def percentile(values: Iterable[float], percent: float) -> float:
    """By nearest rank, so the answer is a value that occurred."""
    ordered = sorted(values)
    if not ordered:
        raise ValueError("no values to take a percentile of")
    return ordered[max(math.ceil(len(ordered) * percent / 100), 1) - 1]


def parse_pgbench(report: str, latencies_ms: Sequence[float] = ()) -> PgbenchResult:
    def number(label: str) -> float:
        match = re.search(rf"^{label} ([\d.]+)", report, re.MULTILINE)
        if match is None:
            raise ValueError(f"pgbench reported no {label!r}:\n{report}")
        return float(match[1])

    return PgbenchResult(int(number("number of transactions actually processed:")),
                         number("tps ="), number("latency average [=:]"), latencies_ms)


def pgbench(target: Endpoint, *arguments: object, latencies: bool = False,
            **options: Any) -> PgbenchResult:
    """Runs pgbench without its initial vacuum. `options` are those of `Endpoint.pgbench`."""
    with tempfile.TemporaryDirectory() as directory:
        logging = ["--log", f"--log-prefix={directory}/log"] if latencies else []
        report = target.pgbench("--no-vacuum", *map(str, arguments), *logging, **options)
        times = [line.split()[2] for log in Path(directory).iterdir()
                 for line in log.read_text().splitlines()]
    return parse_pgbench(report, [int(time) / 1000 for time in times if time.isdigit()])


def allow_many_files() -> None:
    """For this process and the servers and clients that it starts."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def interleave(variants: Mapping[str, Callable[[], T]], repeats: int) -> dict[str, list[T]]:
    """Runs the variants in turn, in rotating order, so that drift favours none of them."""
    names = list(variants)
    results: dict[str, list[T]] = {name: [] for name in names}
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(variants[name]())
    return results


def figure(value: float) -> str:
    """Three significant digits or more, without an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the manual."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths)) + " |")
    print(flush=True)


def print_ratios(title: str, samples: Mapping[str, Sequence[float]], peer: str) -> None:
    """Each variant's median and range, and the ratio of its median to the peer's."""
    reference = statistics.median(samples[peer])
    print_table([title, "median", "range", "runs", f"ratio to {peer}"], [
        [name, figure(statistics.median(values)), f"{figure(min(values))} to {figure(max(values))}",
         len(values), f"{statistics.median(values) / reference:.3f}" if reference else "n/a"]
        for name, values in samples.items()])


def print_small_differences(title: str, rounds: Sequence[Mapping[str, Sequence[float]]],
                            peer: str) -> None:
    """For results of `interleave` from several independent rounds, such as server starts.

    Each run is compared with the peer's run beside it. The margin is twice the standard error of
    the rounds' medians.
    """
    rows = []
    for name in rounds[0]:
        ratios = [statistics.median(ours / theirs for ours, theirs in zip(runs[name], runs[peer]))
                  for runs in rounds]
        margin = 2 * statistics.stdev(ratios) / math.sqrt(len(ratios))
        rows.append([name, figure(statistics.median(v for runs in rounds for v in runs[name])),
                     f"{statistics.mean(ratios):.3f} ± {margin:.3f}"])
    print_table([title, "median", f"ratio to {peer}"], rows)
