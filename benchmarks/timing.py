"""Times calls in this process."""

import time
from collections import defaultdict
from statistics import median


def time_call(function, *arguments, **keywords):
    """Return the seconds that `function` takes with `arguments` and `keywords`, and its result."""
    start_time = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start_time, result


class CallTimer:
    """Collects the seconds of repeated calls in `samples`, by label."""

    def __init__(self):
        self.samples = defaultdict(list)

    def measure_call(self, label, function, /, *arguments, **keywords):
        """Return the result of `function`, and record its seconds under `label` unless it raises."""
        seconds, result = time_call(function, *arguments, **keywords)
        self.samples[label].append(seconds)
        return result

    def summarize_samples(self):
        """Return, by label, the seconds of the first call and the median of the later ones (None without any)."""
        return {label: (first, median(later) if later else None) for label, (first, *later) in self.samples.items()}
