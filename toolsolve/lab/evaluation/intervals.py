"""95% confidence intervals that are valid for small samples and binary scores."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, StatisticsError, correlation, fmean

Z = NormalDist().inv_cdf(0.975)

type Interval = tuple[float, float]


def compute_wilson_interval(scores: Sequence[float]) -> Interval:
    """Return the interval for the mean of `scores`. It is conservative for fractional scores."""
    count, mean = len(scores), fmean(scores)
    center = count * mean + Z**2 / 2
    margin = Z * sqrt(count * mean * (1 - mean) + Z**2 / 4)
    denominator = count + Z**2
    return max(0, (center - margin) / denominator), min(1, (center + margin) / denominator)


def compute_paired_interval(before: Sequence[float], after: Sequence[float]) -> Interval:
    """Return the interval for mean(`after`) - mean(`before`) on paired scores (Newcombe, 1998)."""
    try:
        phi = correlation(before, after)
    except StatisticsError:
        phi = 0
    mean_before, mean_after = fmean(before), fmean(after)
    if phi > 0:
        # Newcombe's continuity correction: runs that agree on a few questions may still differ.
        stdev_product = sqrt(mean_before * (1 - mean_before) * mean_after * (1 - mean_after))
        phi = max(0, phi - 1 / (2 * len(before) * stdev_product))

    def combine_margins(first: float, second: float) -> float:
        return sqrt(first**2 + second**2 - 2 * phi * first * second)

    low_before, high_before = compute_wilson_interval(before)
    low_after, high_after = compute_wilson_interval(after)
    gain = mean_after - mean_before
    return (
        gain - combine_margins(mean_after - low_after, high_before - mean_before),
        gain + combine_margins(high_after - mean_after, mean_before - low_before),
    )
