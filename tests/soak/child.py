"""Runs one command in a forked process. Slow imports precede the fork, so that a kill interrupts real work."""

import gc
import os
import resource
from importlib import import_module

from cli.main import main
from tests.soak.crash_points import trace_writes
from tradingagents.infrastructure import adaptive_rate_limit, http
from tradingagents.llm import client
from tradingagents.market_data.calendar import get_exchange

_SLOW_IMPORTS = (
    *("chromadb", "chromadb.api.rust", "genai_prices.data", "huggingface_hub.file_download", "langchain.chat_models"),
    *("langchain_openai", "onnxruntime", "openai.resources", "tokenizers", "tradingagents.graph.workflow"),
    *(f"tradingagents.services.{name}" for name in ("analysis", "backtest", "memory_build", "preflight", "reflection")),
    *("tradingagents.data_sources.registry", "tradingagents.policies.remote"),
    *("tradingagents.services.broker", "tradingagents.services.daily", "tradingagents.web.app"),
    *("apprise", "httpcore", "openai.resources.chat", "tradingagents.web.app_server"),
)

for _module_name in _SLOW_IMPORTS:
    import_module(_module_name)
get_exchange("SPY").get_close_times([])
client.INITIAL_BACKOFF_SECONDS = 0.005
adaptive_rate_limit.INITIAL_PAUSE_SECONDS = 0.005
adaptive_rate_limit.MIN_INTERVAL_SECONDS = 0.001
http._compute_backoff = lambda state: 0.005
gc.freeze()


def run_command(arguments, environment, log_path, max_file_bytes, crash_point):
    """Run the CLI with `arguments` and `environment`, and its output next to `log_path`.

    `max_file_bytes` limits the size of each file, and SIGKILL follows the write `crash_point`. Each may be None.
    """
    os.environ.update(environment)
    os.chdir(log_path.parent)
    for descriptor, suffix in ((1, ".out"), (2, ".err")):
        os.dup2(os.open(log_path.with_suffix(suffix), os.O_WRONLY | os.O_CREAT, 0o644), descriptor)
    if max_file_bytes is None:  # the limit would apply to the log of writes too
        trace_writes(environment["TRADINGAGENTS_HOME"], log_path.with_suffix(".writes"), crash_point)
    else:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    main(arguments)
