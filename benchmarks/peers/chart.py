"""Draws compare.py's results."""

from pathlib import Path

from matplotlib.figure import Figure

GREYS = ["#d9d9d9", "#bbbbbb", "#999999", "#777777", "#505050"]  # The peers.
BLUES = ["#9cc3e6", "#1f6fb2"]  # Tandem's two modes, which come last.


def draw(speeds: dict[str, dict[str, float]], path: Path) -> None:
    """`speeds` has, for each workload, each framework's speed relative to the best peer."""
    figure = Figure(figsize=(14, 3.6), layout="constrained")
    axes = figure.subplots()
    frameworks = list(dict.fromkeys(name for row in speeds.values() for name in row))
    colours = [*GREYS[: len(frameworks) - 2], *BLUES]
    width = 0.85 / len(frameworks)
    for i, (name, colour) in enumerate(zip(frameworks, colours, strict=True)):
        places = [x + (i + 0.5) * width - 0.425 for x in range(len(speeds))]
        heights = [row.get(name, 0) for row in speeds.values()]
        bars = axes.bar(places, heights, width, label=name, color=colour)
    axes.bar_label(bars, fmt="%.1f")
    axes.axhline(1, color="black", linewidth=0.6)
    axes.set_xticks(range(len(speeds)), list(speeds))
    axes.set_ylabel("Speed, with the best peer at 1")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=len(frameworks), loc="upper right", fontsize=9)
    figure.savefig(path, format="png", dpi=100)
