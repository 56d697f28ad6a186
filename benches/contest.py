"""Runs contestants interleaved and shuffled, and prints medians, spreads and ratios."""

import random
import statistics
from collections.abc import Callable, Mapping

Sample = Mapping[str, float]
Contestant = Callable[[], Sample]

SHUFFLE = random.Random(1)
UNITS = [(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")]


def show(metric: str, value: float, scale: float) -> str:
    """A metric is nanoseconds unless its name ends in a unit in brackets."""
    if metric.endswith(")"):
        return f"{value:,.0f}"
    size, unit = next((unit for unit in UNITS if scale >= unit[0]), UNITS[-1])
    return f"{float(f'{value / size:.3g}'):g} {unit}"


def contest(title: str, rounds: int, contestants: Mapping[str, Contestant]) -> None:
    """Each ratio is that contestant's median over the first one's: above 1, the first is ahead."""
    samples: dict[str, list[Sample]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name in SHUFFLE.sample(list(contestants), len(contestants)):
            samples[name].append(contestants[name]())
    for metric in next(iter(samples.values()))[0]:
        print(f"\n{title}: {metric}; {rounds} rounds")
        first = None
        for name, taken in samples.items():
            values = [sample[metric] for sample in taken]
            low, median, high = (
                statistics.quantiles(values, method="inclusive") if rounds > 1 else values * 3
            )
            first = median if first is None else first
            spread = f"{show(metric, low, median)} to {show(metric, high, median)}"
            ratio = f"{median / first:.2f}x" if first else ""
            print(
                f"  {name:<32}{show(metric, median, median):>10}   {spread:<24}{ratio:>9}",
                flush=True,
            )
