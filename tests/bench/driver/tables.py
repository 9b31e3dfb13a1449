"""Markdown tables of the results."""

from model import AGAINST_NATIVE, BEST_NATIVE, GO

VERDICTS = {True: "met", False: "**missed**", None: "unknown"}
TIME_UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"))


def format_number(value):
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def format_value(value, unit):
    if unit == "ns":
        scale, unit = next((step for step in TIME_UNITS if value >= step[0]), (1, unit))
        value /= scale
    return format_number(value) + ("" if unit == "%" else " ") + unit


def format_ratio(ratio):
    return f"{ratio:,.{2 if ratio < 10 else 1}f}x"


def value_cell(summary, contender):
    if contender not in summary.outcomes:
        return ""
    if "failure" in summary.outcomes[contender]:
        return f"**{summary.outcomes[contender]['failure'][0]}**"
    text = format_value(summary.medians[contender], summary.figure.unit)
    if len(summary.samples(contender)) > 1:
        text += f" ±{summary.spread(contender):.0%}"
    return text


def ratio_cell(summary, rival):
    return format_ratio(summary.ratios[rival]) if rival in summary.ratios else ""


def goal_cell(summary, goal):
    return f"{goal}: {VERDICTS[summary.verdict(goal)]}" if goal else ""


def cells(summary):
    traps = summary.traps()
    return {
        "Row": f"`{summary.row.name}`",
        "Workload": summary.figure.label,
        **{contender: value_cell(summary, contender) for contender in AGAINST_NATIVE + (GO,)},
        "vs native": ratio_cell(summary, BEST_NATIVE),
        "vs Go": ratio_cell(summary, GO),
        "Floor": goal_cell(summary, summary.figure.floor),
        "Target": goal_cell(summary, summary.figure.target),
        "Traps": "" if traps is None else f"{traps:,}",
    }


def table(summaries):
    """Aligned, to be read in a terminal too. Empty columns are left out."""
    lines = [cells(summary) for summary in summaries]
    widths = {name: max(len(name), *(len(line[name]) for line in lines))
              for name in lines[0] if any(line[name] for line in lines)}
    heading = [{name: name for name in widths}, {name: "-" * widths[name] for name in widths}]
    return "\n".join("| " + " | ".join(line[name].ljust(widths[name]) for name in widths) + " |"
                     for line in heading + lines)


def tally(summaries, kind):
    goals = [(summary, getattr(summary.figure, kind)) for summary in summaries]
    verdicts = [summary.verdict(goal) for summary, goal in goals if goal]
    return [f"{kind.title()}s met: {verdicts.count(True)} of {len(verdicts)}."] if verdicts else []


def failures(summaries):
    """Programs' own messages, set as indented code so that they stay text."""
    outcomes = {(summary.row.name, contender): outcome["failure"] for summary in summaries
                for contender, outcome in summary.outcomes.items() if "failure" in outcome}
    return "\n".join(f"    {row}, {contender}: {kind}: {' '.join(detail.split())}"
                     for (row, contender), (kind, detail) in outcomes.items())


def section(group, summaries):
    tallies = " ".join(tally(summaries, "floor") + tally(summaries, "target"))
    parts = (f"## {group.title}", table(summaries), tallies, failures(summaries))
    return "\n\n".join(filter(None, parts)) + "\n"
