from tests.support.vendors import open_vendor, sleep_durations

__all__ = ["open_vendor", "sleep_durations"]
