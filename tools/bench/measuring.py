"""Interleaved timing. A ratio is taken within each round, so that a slow moment hits both sides."""

import gc
import random
import re
import resource
import statistics
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

OURS = "evalue"
Timer = Callable[[], float]
"""Does the work, and returns the seconds that one unit of it took."""

_clock: Callable[[], float] = time.perf_counter


def count_cpu_time() -> None:
    """From now on, time the processor's work in this process and in the children that have ended."""
    global _clock
    _clock = lambda: time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])  # noqa: E731


@dataclass
class Effort:
    """How much work to do. `scale` multiplies every size; the full benchmark has 1."""

    scale: float
    rounds: int
    seconds: float  # for one sample of a fast operation
    rows: str = ""  # a regular expression that chooses rows by name
    is_tiny: bool = False  # only whether the work runs matters

    def wants(self, work: str) -> bool:
        return re.search(self.rows, work) is not None

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))


@dataclass
class Comparison:
    work: str
    times: dict[str, list[float]]
    target: float | None = None  # how many times as fast as the peer we must be
    against: str | None = None  # None is the fastest peer
    sizes: dict[str, int] = field(default_factory=dict)

    def median(self, name: str) -> float:
        return statistics.median(self.times[name])

    @property
    def peer(self) -> str:
        return self.against or min(self.times.keys() - {OURS}, key=self.median)

    @property
    def ratios(self) -> list[float]:
        """The lower quartile, the median and the upper quartile of the peer's time over ours."""
        pairs = zip(self.times[self.peer], self.times[OURS], strict=True)
        return statistics.quantiles([theirs / ours for theirs, ours in pairs], method="inclusive")

    @property
    def holds(self) -> bool:
        return self.target is None or self.ratios[1] >= self.target


@dataclass
class Bound:
    """A figure that must stay at or below a target."""

    work: str
    value: float
    unit: str
    target: float | None = None

    @property
    def holds(self) -> bool:
        return self.target is None or self.value <= self.target


@dataclass
class Untimed:
    work: str
    reason: str


def interleave(timers: dict[str, Timer], rounds: int, *, warm_up: bool = True) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in timers}
    order = random.Random(0)
    for _ in range(warm_up + rounds):
        for name in order.sample(list(timers), len(timers)):
            times[name].append(timers[name]())
    return {name: samples[warm_up:] for name, samples in times.items()}


def once(action: Callable[[], Any]) -> float:
    """Freeing the result is not timed. The collector stays on, as it is for users."""
    gc.collect()
    start = _clock()
    result = action()
    elapsed = _clock() - start
    del result
    return elapsed


def repeated(statement: str, seconds: float, **names: Any) -> Timer:
    """A timer for a fast statement, in a loop with no call around it."""
    timer, count = timeit.Timer(statement, "gc.enable()", _clock, globals={"gc": gc, **names}), 1
    while timer.timeit(count) < seconds:
        count *= 2
    return lambda: timer.timeit(count) / count


def calibrated(action: Callable[[], Any], seconds: float) -> Timer:
    """A timer for an action of any length. Finding how often to repeat it also warms it up."""
    return repeated("action()", seconds, action=action)


def growth(work: str, small: Timer, large: Timer, rounds: int) -> Bound:
    """`large` does ten times the work of `small`; 1 is linear."""
    times = interleave({"small": small, "large": large}, rounds)
    ratio = statistics.median(times["large"]) / statistics.median(times["small"]) / 10
    return Bound(f"{work}: time per unit at ten times the size", ratio, "×")
