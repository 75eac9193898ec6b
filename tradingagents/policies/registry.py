"""Every policy that a backtest can run, by name."""

from collections.abc import Callable, Iterable
from functools import partial

from tradingagents.domain.inputs import parse_choice
from tradingagents.llm.providers import RULES_PROVIDER
from tradingagents.policies.ablations import build_memory_ablations, create_finmem_without_memory
from tradingagents.policies.baselines import BASELINE_RULES, create_baseline_policy
from tradingagents.policies.debate import DESK, create_debate_policy
from tradingagents.policies.finmem import create_finmem_policy
from tradingagents.policies.neural import NEURAL
from tradingagents.policies.neural.factory import create_neural_policy
from tradingagents.policies.own.policy import create_own_policy
from tradingagents.policies.own.user_code import UserPolicy, choose_policy_name
from tradingagents.policies.spec import PolicyRequest, PolicySpec

# The suffixes of `desk` and `rules`, each with `uses_memory` and `uses_debate`.
_ABLATIONS = {"": (True, True), "-no-memory": (False, True), "-no-debate": (True, False), "-neither": (False, False)}

POLICY_FACTORIES: dict[str, Callable[[PolicyRequest], PolicySpec]] = {
    **{
        name + suffix: partial(
            create_debate_policy, uses_models=name == DESK, uses_memory=uses_memory, uses_debate=uses_debate
        )
        for name in (DESK, RULES_PROVIDER)
        for suffix, (uses_memory, uses_debate) in _ABLATIONS.items()
    },
    **build_memory_ablations(DESK, create_debate_policy),
    **build_memory_ablations(RULES_PROVIDER, partial(create_debate_policy, uses_models=False)),
    "finmem": create_finmem_policy,
    "finmem-no-memory": create_finmem_without_memory,
    **build_memory_ablations("finmem", create_finmem_policy),
    **dict.fromkeys(BASELINE_RULES, create_baseline_policy),
    NEURAL: create_neural_policy,
}


def resolve_policy_names(names: Iterable[str], compare: bool) -> list[str]:
    """Return the policies to run. The first is the one that the others are compared with.

    Args:
        names: The requested names. With none, `desk` and `buy-and-hold`.
        compare: Whether to add the ablations of `desk` or `rules`, and the baselines.

    Raises:
        InputError: A name is not registered.
    """
    resolved = [parse_choice(name, POLICY_FACTORIES, "policy") for name in names]
    if compare:
        main_name = next((name for name in resolved if name in (DESK, RULES_PROVIDER)), DESK)
        resolved = [*(main_name + suffix for suffix in _ABLATIONS), *resolved, *BASELINE_RULES]
    return list(dict.fromkeys(resolved or [DESK, "buy-and-hold"]))


def resolve_policies(
    policies: Iterable[str | UserPolicy], compare: bool
) -> dict[str, Callable[[PolicyRequest], PolicySpec]]:
    """Return the factory of each policy to run, by name and in order. A string is never imported.

    Args:
        policies: Registered names, and users' functions, classes or instances.
        compare: As for `resolve_policy_names`. With a user's policy, `desk` is added only if it is named.

    Raises:
        InputError: A name is not registered, or an object is not a policy.
    """
    factories: dict[str, Callable[[PolicyRequest], PolicySpec]] = {}
    for policy in policies:
        if isinstance(policy, str):
            name = parse_choice(policy, POLICY_FACTORIES, "policy")
            factories[name] = POLICY_FACTORIES[name]
        else:
            name = choose_policy_name(policy, {*POLICY_FACTORIES, *factories})
            factories[name] = partial(create_own_policy, user_policy=policy)
    names = [name for name in factories if name in POLICY_FACTORIES]
    if len(names) == len(factories):
        return {name: POLICY_FACTORIES[name] for name in resolve_policy_names(names, compare)}
    if compare:
        added_names = resolve_policy_names(names, compare) if {DESK, RULES_PROVIDER} & {*names} else BASELINE_RULES
        factories |= {name: POLICY_FACTORIES[name] for name in added_names}
    return factories
