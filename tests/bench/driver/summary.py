"""Turns samples into medians, ratios and verdicts."""

import statistics

from model import ALL_CORES, BEST_NATIVE, GO, ONE_CORE, OURS


class Summary:
    """One figure of one row.

    `results` maps a row's name and a contender to {"samples": {key: [values]}}, with a "failure"
    beside the samples if a run gave no figure. A contender that failed once has no median.
    """

    def __init__(self, results, row, figure):
        self.results, self.row, self.figure = results, row, figure
        self.outcomes = results[row.name]
        self.medians = {contender: statistics.median(self.samples(contender))
                        for contender in self.outcomes if self.samples(contender)}
        natives = [self.medians[name] for name in (ALL_CORES, ONE_CORE) if name in self.medians]
        if natives:
            self.medians[BEST_NATIVE] = (max if figure.more_is_better else min)(natives)
        self.ratios = {rival: self._ratio(rival) for rival in (BEST_NATIVE, GO)
                       if self.medians.get(rival, 0) > 0 and self.medians.get(OURS, 0) > 0}

    def _ratio(self, rival):
        """Above 1 where gmpthread is the better."""
        ratio = self.medians[OURS] / self.medians[rival]
        return ratio if self.figure.more_is_better else 1 / ratio

    def samples(self, contender, key=None):
        outcome = self.outcomes[contender]
        return [] if "failure" in outcome else outcome["samples"].get(key or self.figure.key, [])

    def spread(self, contender):
        """Half the range of the samples, as a share of their median."""
        samples, median = self.samples(contender), self.medians[contender]
        return (max(samples) - min(samples)) / 2 / abs(median) if median else 0

    def traps(self):
        counts = self.samples(OURS, "traps") if OURS in self.outcomes else []
        return statistics.median_high(counts) if counts else None

    def ours_in(self, row_name):
        return statistics.median(self.results[row_name][OURS]["samples"][self.figure.key])

    def verdict(self, goal):
        """True or False, or None where a figure that the goal needs was not measured."""
        try:
            return goal.met(self)
        except KeyError:
            return None


def summarise(results, group):
    return [Summary(results, row, figure)
            for row in group.rows if results.get(row.name) for figure in row.figures]
