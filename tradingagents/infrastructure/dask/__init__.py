"""Task execution on Dask workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from tradingagents.settings import Settings

# Creates a job's resources on a worker. If it returns a context manager, such as an Application, the tasks receive
# the value that it yields, and the worker exits it after evicting the job.
type ResourceFactory[Resources] = Callable[[Settings], AbstractContextManager[Resources] | Resources]
