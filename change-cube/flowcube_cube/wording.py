"""Figures as evidence and alerts spell them."""

import math

from flowcube_intents.quantities import format_duration


def figure(value: float, unit: str = "") -> str:
    """About three digits, with an SI prefix."""
    power = min(int(math.log10(abs(value)) / 3), 5) if abs(value) >= 10_000 else 0
    number, prefix = value / 1000**power, " kMGTP"[power].strip()
    digits = f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
    if unit.startswith(("bit", "bytes")):
        return f"{digits} {prefix}{unit.replace('bytes', 'B')}"
    return f"{digits}{prefix} {unit}".replace(" percent", "%").replace(" count", "").strip()


def about(seconds: float) -> str:
    """A duration to about two digits."""
    step = 1 if seconds < 120 else 60 if seconds < 7200 else 3600
    return format_duration(round(seconds / step) * step)
