"""An SVG bar chart of the ratios, on a logarithmic axis so that losses show as plainly as wins."""

import math
from xml.etree import ElementTree

from model import BEST_NATIVE, GO
from tables import format_ratio

COLOURS = {BEST_NATIVE: "#2b6cb0", GO: "#dd8a1e"}
LABEL_WIDTH, PLOT_WIDTH, MARGIN = 410, 460, 50
BAR_HEIGHT, GAP, LINE_HEIGHT, TOP = 12, 7, 26, 56


def add(parent, tag, text=None, **attributes):
    values = {name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
              for name, value in attributes.items()}
    ElementTree.SubElement(parent, tag, values).text = text


class Axis:
    def __init__(self, ratios):
        self.low = math.floor(math.log2(min(*ratios, 0.5)))
        self.high = math.ceil(math.log2(max(*ratios, 2)))

    def x(self, ratio):
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return LABEL_WIDTH + MARGIN + PLOT_WIDTH * share

    def draw(self, svg, bottom):
        for power in range(self.low, self.high + 1):
            x = self.x(2**power)
            add(svg, "line", x1=x, x2=x, y1=TOP, y2=bottom, stroke="#ddd" if power else "#222")
            label = f"{2**power}x" if power >= 0 else f"1/{2**-power}"
            add(svg, "text", label, x=x, y=TOP - 6, text_anchor="middle")


def draw_legend(svg, rivals):
    add(svg, "text", "How many times better gmpthread is than", x=LABEL_WIDTH, y=22,
        text_anchor="end")
    for place, rival in enumerate(rivals):
        x = LABEL_WIDTH + 12 + 110 * place
        add(svg, "rect", x=x, y=12, width=BAR_HEIGHT, height=BAR_HEIGHT, fill=COLOURS[rival])
        add(svg, "text", rival, x=x + 18, y=22)


def draw_bars(svg, axis, summary, top):
    """Returns where the next figure starts."""
    height = BAR_HEIGHT * len(summary.ratios)
    add(svg, "text", summary.figure.label, x=LABEL_WIDTH, y=top + height / 2 + 4, text_anchor="end")
    for place, (rival, ratio) in enumerate(summary.ratios.items()):
        y = top + place * BAR_HEIGHT
        left, right = sorted((axis.x(1), axis.x(ratio)))
        add(svg, "rect", x=left, y=y, width=max(right - left, 1), height=BAR_HEIGHT - 1,
            fill=COLOURS[rival])
        x, anchor = (right + 4, "start") if ratio >= 1 else (left - 4, "end")
        add(svg, "text", format_ratio(ratio), x=x, y=y + BAR_HEIGHT - 2, text_anchor=anchor,
            font_size=11)
    return top + height + GAP


def draw(sections):
    """The chart of (group, summaries) pairs."""
    sections = [(group, [summary for summary in summaries if summary.ratios])
                for group, summaries in sections]
    ratios = [summary.ratios for _, summaries in sections for summary in summaries]
    if not ratios:
        raise ValueError("there is no ratio to chart: it takes gmpthread and a rival")
    axis = Axis([ratio for pair in ratios for ratio in pair.values()])
    bars, bottom = ElementTree.Element("g"), TOP
    for group, summaries in sections:
        if summaries:
            add(bars, "text", group.title, x=LABEL_WIDTH, y=bottom + 16, text_anchor="end",
                font_weight="bold")
            bottom += LINE_HEIGHT
        for summary in summaries:
            bottom = draw_bars(bars, axis, summary, bottom)

    width, height = LABEL_WIDTH + PLOT_WIDTH + 2 * MARGIN, bottom + GAP
    svg = ElementTree.Element("svg", {
        "xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {width} {height}",
        "width": str(width), "height": str(height), "font-family": "sans-serif", "font-size": "12"})
    add(svg, "rect", width="100%", height="100%", fill="white")
    draw_legend(svg, [rival for rival in COLOURS if any(rival in pair for pair in ratios)])
    axis.draw(svg, bottom)
    svg.append(bars)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
