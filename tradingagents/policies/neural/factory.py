"""Creates the neural policy. PyTorch is imported only when it is called."""

from tradingagents.agents.reflector import RoleReflector
from tradingagents.domain.errors import InputError
from tradingagents.policies.neural import require_extra
from tradingagents.policies.spec import PolicyRequest, PolicySpec


def create_neural_policy(request: PolicyRequest) -> PolicySpec:
    """Return the neural policy for `request`. Raises InputError if the extra or the `weights` setting is missing."""
    require_extra()
    if request.settings.weights is None:
        raise InputError("The neural policy needs --weights FILE, which `tradingagents train` writes.")
    from tradingagents.policies.neural.policy import NeuralPolicy
    from tradingagents.policies.neural.weights import read_weights

    weights = read_weights(request.settings.weights)
    # The network reads only prices, so feeds and memory recall are disabled.
    settings = request.settings.with_rules_provider()
    settings = settings.with_changes(analysts=("market",), load_historical_memories=False, samples=1)
    policy, models = NeuralPolicy(weights, 1 / request.ticker_count), request.create_models(settings)
    reflector = RoleReflector(models, settings)
    return PolicySpec(
        settings, policy, reflector, models, identity=weights.digest, check_start=policy.check_out_of_sample
    )
