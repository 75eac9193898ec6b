from tests.support.account import open_harness

__all__ = ["open_harness"]
