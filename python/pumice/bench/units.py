"""Short forms of numbers."""

PREFIXES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3, "": 1, "m": 1e-3, "µ": 1e-6, "n": 1e-9}


def digits(value: float) -> str:
    """Three significant digits, or the whole number if that is longer."""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def quantity(value: float, unit: str) -> str:
    rounded = float(f"{value:.3g}")
    prefix = next((prefix for prefix, scale in PREFIXES.items() if rounded >= scale), "")
    return f"{digits(rounded / PREFIXES[prefix])} {prefix}{unit}"
