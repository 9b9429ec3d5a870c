"""Draws the README's chart as SVG."""

from collections.abc import Mapping

from tools import Figures

# Each panel has a scale of its own, with Doorbuster's cases and then the baselines.
PANELS = [
    (
        "Orders a second",
        {
            "one-sku": "Stored, one hot SKU",
            "many-skus": "Stored, 1,000 SKUs of one listing",
            "many-listings": "Stored, 1,000 listings",
        },
        {
            "edge-wins": "nginx + Lua + Redis, nothing stored",
            "skip-locked": "PostgreSQL, SKIP LOCKED",
            "hot-row": "PostgreSQL, one hot row",
        },
    ),
    (
        "Other answers a second",
        {
            "sold-out": "Sold out",
            "rate-limited": "Rate-limited",
            "banned": "Banned",
            "catalogue": "Catalogue read",
            "stock": "Stock read",
        },
        {"edge-sold-out": "nginx + Lua, sold out"},
    ),
]
# Mid-tones on no background, which show on both a light and a dark page.
TEXT, OURS, THEIRS = "#737c87", "#e8590c", "#8c959f"
WIDTH, BARS_AT, LONGEST_BAR, ROW, BAR = 760, 270, 410, 26, 18


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + BAR - 4}" {attributes}>{words}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{BAR}" rx="2" fill="{colour}"/>'


def draw(cases: Mapping[str, Figures]) -> str:
    """Leaves out the cases that were not run."""
    shapes, y = [], 4
    for x, name, colour in ((BARS_AT, "Doorbuster", OURS), (BARS_AT + 130, "Baselines", THEIRS)):
        shapes += [bar(x, y, BAR, colour), text(x + BAR + 6, y, name)]
    for title, ours, theirs in PANELS:
        labels = ours | theirs
        rates = {case: cases[case]["per_s"] for case in labels if case in cases}
        if not rates:
            continue
        y += ROW + 10
        shapes.append(text(BARS_AT, y, title, 'font-weight="600" font-size="16"'))
        for case, rate in rates.items():
            y, length = y + ROW, LONGEST_BAR * rate / max(rates.values())
            shapes.append(text(BARS_AT - 10, y, labels[case], 'text-anchor="end"'))
            shapes.append(bar(BARS_AT, y, length, OURS if case in ours else THEIRS))
            shapes.append(text(BARS_AT + length + 8, y, f"{round(rate, -2):,.0f}", 'font-weight="600"'))
    size = f'width="{WIDTH}" height="{y + ROW}" viewBox="0 0 {WIDTH} {y + ROW}"'
    style = f'font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{TEXT}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>'
    return "\n".join([head, "<title>Doorbuster's speed beside the baselines</title>", *shapes, "</svg>\n"])
