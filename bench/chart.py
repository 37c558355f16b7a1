"""The README's charts: a bar for each workload's speed-up."""

import math
import statistics
from dataclasses import dataclass
from html import escape

WIDTH = 720
ROW = 20
BAR_START = 112
BAR_END = 500
# Each has enough contrast on white and on black, so the chart needs no background.
INK = "#747f8b"
AHEAD = "#2f81f7"
BEHIND = "#d9772b"


@dataclass
class Bar:
    name: str
    speed_up: float
    note: str


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def draw(title: str, bars: list[Bar], caption: str) -> str:
    """Returns the SVG."""
    unit = (BAR_END - BAR_START - 44) / max(math.ceil(bar.speed_up) for bar in bars)
    bold, right = 'font-weight="600"', 'text-anchor="end"'
    mean = statistics.geometric_mean(bar.speed_up for bar in bars)
    heading = f"{title}: {mean:.2f}x the fastest peer"
    parts = [text(8, ROW, heading, f'font-size="14" fill="{AHEAD}" {bold}')]
    y = top = ROW + 8
    for bar in bars:
        length = unit * bar.speed_up
        fill = AHEAD if bar.speed_up >= 1 else BEHIND
        parts += [
            text(BAR_START - 8, y + 14, bar.name, right),
            f'<rect x="{BAR_START}" y="{y + 3}" width="{length:.1f}" height="14" rx="2"'
            f' fill="{fill}"/>',
            text(BAR_START + max(length, unit) + 6, y + 14, f"{bar.speed_up:.2f}x", bold),
            text(BAR_END, y + 14, bar.note),
        ]
        y += ROW
    parts.append(
        f'<path d="M{BAR_START + unit:.1f} {top}V{y}" stroke="{INK}" stroke-dasharray="3 2"/>'
    )
    y += 8
    parts.append(text(8, y + 14, f"The dashed line is the fastest of {caption}"))
    height = y + 24
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" role="img" fill="{INK}" font-size="12"'
        ' font-family="system-ui, Helvetica, Arial, sans-serif">'
        "<title>Tensel's speed-up over the fastest peer on each workload</title>"
    )
    return "\n".join([head, *parts, "</svg>\n"])
