"""The audit from Python."""

from tradingagents.api.base import ApplicationClient, ConfigOrApplication
from tradingagents.domain.inputs import DateLike
from tradingagents.evaluation.leak_detection import AuditResult
from tradingagents.policies.own.user_code import UserPolicy, import_policy
from tradingagents.services.audit import audit_analysis


def audit(
    ticker: str, day: DateLike, config: ConfigOrApplication = None, *, policy: str | UserPolicy | None = None
) -> AuditResult:
    """Return the `leaks` of later data into the prompts for `ticker` on `day`. No model is called.

    `config` is settings, overrides of them, or an application to share. With your own `policy`, its context and its
    decision are compared. Raises InputError for invalid input.
    """
    with ApplicationClient(config) as client:
        return audit_analysis(client.application, ticker, day, None if policy is None else import_policy(policy))
