"""Shell completion. The choices are literals, because importing the modules that define them is slow."""

from collections.abc import Callable

from tradingagents.domain.errors import TradingAgentsError

ANALYSTS = ("market", "news", "social", "fundamentals")
CHOICES = {
    "analysts": ANALYSTS,
    "depth": ("quick", "standard", "deep"),
    "language": ("English", "Chinese", "French", "German", "Hindi", "Japanese", "Korean", "Portuguese", "Spanish"),
    "policy": ("desk", "finmem", "rules", "buy-and-hold", "vol-target", "sma", "neural"),
    "preset": ("day", "swing", "position", "long"),
    "provider": (
        *("openai", "rules", "ollama", "openai_compatible", "anthropic", "azure_openai", "bedrock"),
        *("deepseek", "google_genai", "groq", "mistralai", "openrouter", "xai"),
    ),
    "role": ("bull", "bear", "trader", "invest_judge", "risk_manager"),
}

_MAX_RUN_IDS = 50


def complete_choices(kind: str) -> Callable[[str], list[str]]:
    """Return a completion callback for `CHOICES[kind]`. It also completes after a comma, as in `market,ne`."""

    def list_candidates(incomplete: str) -> list[str]:
        prefix, comma, _ = incomplete.rpartition(",")
        return [prefix + comma + name for name in CHOICES[kind] if name not in prefix.split(",")]

    return list_candidates


def complete_run_ids(incomplete: str) -> list[str]:
    """Return the newest run ids that start with `incomplete`, or none if they cannot be listed."""
    from tradingagents.application import Application
    from tradingagents.services.runs import RunHistory

    try:
        with Application() as application:
            run_ids = RunHistory(application).list_ids()
        return [run_id for run_id in run_ids if run_id.startswith(incomplete)][:_MAX_RUN_IDS]
    except TradingAgentsError, OSError:
        return []  # an error message would corrupt the line that is being edited
