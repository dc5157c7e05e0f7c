"""What bench.py measured, as Markdown tables and as a chart."""

from dataclasses import dataclass, field
from html import escape
from statistics import median
from typing import Any

from rows import AGAINST_ITSELF, AGAINST_TRANSFORMERS, ANY_MODULE, ON_AVX2, ROWS, Row


@dataclass(frozen=True)
class Measurement:
    side: str
    tokens: list[int]  # Real ones, in each timed run.
    padding: float  # Its share of a padded batch.
    seconds: list[float]
    memory_bytes: int
    timed_loss: float  # The mean of the timed steps.
    losses: list[float] = field(default_factory=list)  # Of the steps without dropout, if any.

    @property
    def tokens_per_second(self) -> float:
        return median(n / seconds for n, seconds in zip(self.tokens, self.seconds, strict=True))


@dataclass(frozen=True)
class Result:
    sides: list[Measurement]  # The subject, then the baselines.
    flops: tuple[float, float] | None  # A second: the subject's products, and the ceiling.
    caveats: list[str]
    faults: list[str]  # Why its figures do not count.

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Result":
        sides = [Measurement(**side) for side in fields["sides"]]
        return Result(sides, fields["flops"], fields["caveats"], fields["faults"])

    def speeds(self) -> tuple[float, float]:
        subject, *baselines = (side.tokens_per_second for side in self.sides)
        return subject, max(baselines)

    def gigabytes(self) -> tuple[float, float]:
        subject, *baselines = (side.memory_bytes / 1e9 for side in self.sides)
        return subject, min(baselines)


def ratio(pair: tuple[float, float]) -> str:
    return f"{pair[0] / pair[1]:.2f}"


def ceiling_for(row: Row, results: dict[str, Result]) -> float:
    """The highest measured beside any row with the same products: noise only lowers one."""
    return max(
        result.flops[1]
        for name, result in results.items()
        if result.flops
        and (ROWS[name].subject.precision, ROWS[name].subject.avx2)
        == (row.subject.precision, row.subject.avx2)
    )


def cells(row: Row, result: Result, results: dict[str, Result]) -> dict[str, str]:
    memory = {
        "Activation GB" if row.activations_only else "Peak GB": "{:.2f} / {:.2f}".format(
            *result.gigabytes()
        ),
        "Memory": ratio(result.gigabytes()),
    }
    if row.activations_only:
        return {"Work": row.title, **memory}
    share = ""
    if result.flops:
        rate, ceiling = result.flops[0], ceiling_for(row, results)
        share = f"{rate / ceiling:.0%} of {ceiling / 1e9:.0f}"
    return {
        "Work": row.title,
        "Tokens/s": "{:.1f} / {:.1f}".format(*result.speeds()),
        "Speed": ratio(result.speeds()),
        **memory,
        "Share of ceiling": share,
    }


def notes(results: dict[str, Result]) -> list[str]:
    return sorted({f"Note: {caveat}." for result in results.values() for caveat in result.caveats})


def tables(results: dict[str, Result]) -> str:
    groups: dict[str, list[dict[str, str]]] = {}
    for name, row in ROWS.items():
        if name in results:
            other = "itself" if name in AGAINST_ITSELF else "Transformers"
            other = "PyTorch, on its own modules" if name in ANY_MODULE else other
            other = "Transformers in fp32, in int16 on AVX2" if name in ON_AVX2 else other
            title = "Activation memory" if row.activations_only else f"Mezzo over {other}"
            groups.setdefault(title, []).append(cells(row, results[name], results))
    lines = []
    for title, rows in groups.items():
        lines += ["", title, "", f"| {' | '.join(rows[0])} |", "|" + "---|" * len(rows[0])]
        lines += [f"| {' | '.join(row.values())} |" for row in rows]
    faults = [f"FAILED {name}: {fault}." for name, own in results.items() for fault in own.faults]
    return "\n".join([*lines, "", *notes(results), *faults])


def chart(results: dict[str, Result]) -> str:
    """A bar for the speed and one for the memory of each charted row."""
    rows = [
        (row.title, [results[name].speeds(), results[name].gigabytes()])
        for name, row in AGAINST_TRANSFORMERS.items()
        if name in results and row.charted
    ]
    top, pitch = 44, 26
    footnotes = ["The line marks Transformers.", *notes(results)]
    bottom = top + pitch * len(rows)
    height = bottom + 16 * len(footnotes) + 14
    shapes = [f'<rect width="860" height="{height}" fill="white"/>']

    def text(x: float, y: float, words: str, style: str = "") -> None:
        shapes.append(f'<text x="{x:.0f}" y="{y}"{style}>{escape(words)}</text>')

    for index, (title, _) in enumerate(rows):
        text(320, top + pitch * index + 13, title, ' text-anchor="end"')
    panels = [("Speed over Transformers", 330, 270), ("Peak memory over theirs", 650, 150)]
    for panel, (heading, left, width) in enumerate(panels):
        bars = [own / other for own, other in (pairs[panel] for _, pairs in rows)]
        unit = width / max([1.0, *bars])
        text(left, 24, heading, ' font-weight="bold"')
        for index, value in enumerate(bars):
            y = top + pitch * index
            size = f'width="{value * unit:.0f}" height="16"'
            shapes.append(f'<rect x="{left}" y="{y}" {size} fill="#9cc3e8"/>')
            shapes.append(f'<path d="M{left + unit:.0f} {y - 3}v22" stroke="black"/>')
            text(left + 4, y + 12, f"{value:.2f}")
    for index, footnote in enumerate(footnotes, start=1):
        text(20, bottom + 16 * index, footnote, ' fill="#555"')
    size = f'viewBox="0 0 860 {height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
