"""How high an error rate could really be, given the errors seen in a sample."""

import math
from functools import lru_cache


@lru_cache(maxsize=1024)
def upper_bound(errors: int, trials: int, risk: float) -> float:
    """The exact (Clopper-Pearson) one-sided bound. The true rate exceeds it with probability `risk`."""
    if errors >= trials:
        return 1.0
    low, high = errors / trials, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _at_most(errors, trials, middle) > risk else (low, middle)
    return high


def trials_needed(rate: float, risk: float) -> int:
    """The fewest trials whose bound is within `rate`, if none of them errs."""
    return math.ceil(math.log(risk) / math.log1p(-rate))


def _at_most(errors: int, trials: int, rate: float) -> float:
    """The binomial distribution function, for a rate above errors / trials, where its terms only shrink."""
    ways = math.lgamma(trials + 1) - math.lgamma(errors + 1) - math.lgamma(trials - errors + 1)
    term = total = math.exp(ways + errors * math.log(rate) + (trials - errors) * math.log1p(-rate))
    for count in range(errors, 0, -1):
        term *= count / (trials - count + 1) * (1 - rate) / rate
        total += term
        if term <= total * 1e-12:
            break
    return total
