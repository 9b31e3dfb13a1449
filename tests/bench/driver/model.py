"""What a benchmark is made of: rows, the figures that each gives, and the goals for them."""

from dataclasses import dataclass
from typing import Callable, Optional

OURS, ALL_CORES, ONE_CORE, GO = "gmpthread", "native", "native, 1 core", "Go"
AGAINST_NATIVE = (OURS, ALL_CORES, ONE_CORE)
BEST_NATIVE = "best native"


class Failure(Exception):
    """A run that gave no figure. The first argument is short enough for a table's cell."""


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as good as each of the rivals."""

    factor: float
    rivals: tuple = (BEST_NATIVE,)

    def __str__(self):
        names = " and ".join(rival.removeprefix("best ") for rival in self.rivals)
        return f"{self.factor:g}x {names}"

    def met(self, summary):
        return all(summary.ratios[rival] >= self.factor for rival in self.rivals)


NO_LOSS = (Faster(0.97), Faster(1))  # a floor and a target


@dataclass(frozen=True)
class AtMost:
    limit: float
    text: str

    def __str__(self):
        return self.text

    def met(self, summary):
        return summary.medians[OURS] <= self.limit


@dataclass(frozen=True)
class Surcharge:
    """As fast as `factor` times native, once a fixed cost is taken off."""

    nanoseconds: float
    text: str
    factor: float = 1

    def __str__(self):
        return self.text

    def met(self, summary):
        ours = summary.medians[OURS] - self.nanoseconds
        return ours * self.factor <= summary.medians[BEST_NATIVE]


@dataclass(frozen=True)
class Growth:
    """At most `factor` times our own cost in another row."""

    factor: float
    row: str

    def __str__(self):
        return f"≤ {self.factor:g}x {self.row}"

    def met(self, summary):
        return summary.medians[OURS] <= self.factor * summary.ours_in(self.row)


@dataclass(frozen=True)
class Figure:
    label: str
    floor: object = None
    target: object = None
    key: str = "time"
    unit: str = "ns"

    @property
    def more_is_better(self):
        return self.unit == "req/s"


@dataclass(frozen=True)
class Row:
    name: str
    figures: tuple
    # Takes a Trial, and returns a value for each figure's key or raises Failure.
    measure: Callable
    contenders: tuple = AGAINST_NATIVE
    packages: tuple = ()
    makes_threads: bool = True
    timeout: float = 15
    window_scale: float = 1
    most_runs: Optional[int] = None


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    runs: int
    rows: list
