"""Check that nothing after a date reaches a prompt."""

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import DateLike, parse_date, parse_ticker
from tradingagents.evaluation.leak_detection import AuditResult, LeakDetector
from tradingagents.policies.own.user_code import UserPolicy


def audit_analysis(
    application: Application, ticker: str, day: DateLike, policy: str | UserPolicy | None = None
) -> AuditResult:
    """Return the differences in the prompts for `ticker` on `day` when later data is removed or scrambled.

    It calls no model, and changes no store of `application`. With a user's `policy`, it compares that policy's
    context and decision. None, `desk` and `rules` select the built-in roles.

    Raises:
        InputError: The ticker or the date is invalid, or has no prices, or `policy` is another name.
        PolicyError: The user's policy failed, or is not deterministic.
    """
    if isinstance(policy, str):
        if policy not in ("desk", "rules"):
            raise InputError(f"The policy to audit must be desk, rules or module:function, not {policy!r}.")
        policy = None
    return LeakDetector(application, parse_ticker(ticker), parse_date(day), policy).find_leaks()
