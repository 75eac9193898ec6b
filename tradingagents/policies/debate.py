"""The roles' debate as a policy, answered by language models or by fixed rules."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from copy import copy
from dataclasses import replace
from functools import partial

from tradingagents.agents.masking import rebase_prices
from tradingagents.agents.prompting import RoleContext
from tradingagents.agents.reflector import RoleReflector
from tradingagents.agents.roles import Role, WorkflowStep, build_schedule, get_required_feeds
from tradingagents.agents.runner import extract_decision, run_role
from tradingagents.application import Application
from tradingagents.domain.base_rate import NO_BASE_RATE
from tradingagents.domain.decision import Briefing, Draft, PolicyOutput, Proposal, Turn
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.events import EventListener, RoleFinished, RoleStarted
from tradingagents.domain.market import MarketView
from tradingagents.domain.memory import MEMORY_ROLES
from tradingagents.graph.workflow import compile_workflow, run_workflow
from tradingagents.infrastructure.concurrency import run_tasks
from tradingagents.llm.models import Models
from tradingagents.llm.providers import RULES_PROVIDER
from tradingagents.policies.consensus import select_consensus
from tradingagents.policies.spec import PolicyRequest, PolicySpec
from tradingagents.run_context import RunContext
from tradingagents.settings import Settings

DESK = "desk"


class WorkflowPolicy:
    """Decides by running roles in a workflow.

    Args:
        name: The policy's name.
        steps: The roles to run, in order.
        settings: The number of samples, and how prompts are built.
        models: The language models that the roles call.
        listener: Receives role start and finish events; called from any thread.
        uses_memory: Whether the roles recall their memories.
    """

    is_limited = True

    def __init__(
        self,
        name: str,
        steps: Sequence[WorkflowStep],
        settings: Settings,
        models: Models,
        listener: EventListener,
        uses_memory: bool = True,
    ) -> None:
        self.name = name
        self.steps = steps
        self.provider = models.provider
        self.calls_models = self.provider != RULES_PROVIDER
        memory_owners = {role.memory_owner for step in steps for role in step.roles if uses_memory}
        self.memory_roles = tuple(role for role in MEMORY_ROLES if role in memory_owners)
        self._settings = settings
        self._models = models
        self._listener = listener
        self._transcripts: Sequence[Sequence[Turn]] = [()] * settings.samples

    def run_analysts[T](self, view: MarketView, recall: Callable[[], T]) -> tuple[WorkflowPolicy, T]:
        """Run the analysts on `view`, and call `recall` while they wait for their model.

        Returns:
            The policy that continues from their reports, for one briefing of `view`, and the result of `recall`.

        Raises:
            ModelError: An analyst failed.
        """
        # The names to mask include those in the recalled memories.
        if not self.calls_models or self._settings.mask or self.steps[0].roles[0].stage != "analysis":
            return self, recall()
        # The slow imports come first, so that `recall` does not compete with them and delay the requests.
        compile_workflow(tuple(self.steps[:1]))
        self._models.get_client("quick")
        briefing = Briefing(view, self._settings.horizon_days, {}, NO_BASE_RATE)
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(copy_context().run, self._run_samples, self.steps[:1], self._transcripts, briefing)
            result, policy = recall(), copy(self)
            policy.steps, policy._transcripts = self.steps[1:], future.result()
        return policy, result

    def decide(self, briefing: Briefing) -> PolicyOutput:
        """Return the decision on `briefing`: the consensus of `samples` runs. Raises ModelError if a role fails."""
        return self._finish_decision(self.steps, self._transcripts, briefing)

    def draft_decision(self, briefing: Briefing) -> Draft:
        """Run the roles through the plan on `briefing`, and return the first sample's plan as the proposal.

        Raises:
            ModelError: A role failed.
        """
        stages = [step.roles[0].stage for step in self.steps]
        if "plan" not in stages:
            return Draft(None, self.decide)
        step_count = stages.index("plan") + 1
        transcripts = self._run_samples(self.steps[:step_count], self._transcripts, briefing)
        plan = transcripts[0][-1].reply
        proposal = Proposal(plan["action"], plan["confidence"]) if plan else None
        return Draft(proposal, partial(self._finish_decision, self.steps[step_count:], transcripts))

    def _finish_decision(
        self, steps: Sequence[WorkflowStep], transcripts: Sequence[Sequence[Turn]], briefing: Briefing
    ) -> PolicyOutput:
        price_scale = rebase_prices(briefing)[1] if self._settings.mask else 1.0
        outputs = []
        for transcript in self._run_samples(steps, transcripts, briefing):
            decision = extract_decision(transcript, briefing)
            stop, target = (level and level * price_scale for level in (decision.stop_loss, decision.take_profit))
            outputs.append(PolicyOutput(replace(decision, stop_loss=stop, take_profit=target), tuple(transcript)))
        return outputs[0] if len(outputs) == 1 else select_consensus(outputs, briefing.held_weight)

    def _run_samples(
        self, steps: Sequence[WorkflowStep], transcripts: Sequence[Sequence[Turn]], briefing: Briefing
    ) -> list[list[Turn]]:
        """Return each sample's transcript, continued by `steps`."""
        visible_briefing = rebase_prices(briefing)[0] if self._settings.mask else briefing
        errors: dict[int, TradingAgentsError] = {}
        tasks = {
            sample: partial(
                run_workflow,
                steps,
                partial(self._run_turn, replace(visible_briefing, sample=sample), transcript),
                parallel=self.calls_models,
            )
            for sample, transcript in enumerate(transcripts)
        }
        new_turns = run_tasks(tasks, errors, parallel=True)
        for error in errors.values():
            raise error
        return [[*transcripts[sample], *turns] for sample, turns in new_turns.items()]

    def _run_turn(
        self, briefing: Briefing, draft_turns: Sequence[Turn], role: Role, round_number: int, previous_turns: list[Turn]
    ) -> Turn:
        self._listener(RoleStarted(briefing.market.ticker, role.title))
        context = RoleContext(role, briefing, [*draft_turns, *previous_turns], self._settings)
        turn = run_role(context, round_number, self._models)
        self._listener(RoleFinished(briefing.market.ticker, turn))
        return turn


def create_debate_policy(
    request: PolicyRequest, *, uses_models: bool = True, uses_memory: bool = True, uses_debate: bool = True
) -> PolicySpec:
    """Return the debate policy for `request`, or one of its ablations.

    Args:
        request: The job and its settings.
        uses_models: Whether the configured models answer. Otherwise fixed rules do.
        uses_memory: Whether the roles recall memories and the base rate uses the episodes.
        uses_debate: Whether the bull, bear and risk debate roles run.

    Raises:
        InputError: A key or a model name is missing.
    """
    settings = request.settings if uses_models else request.settings.with_rules_provider()
    if not uses_memory:
        settings = settings.with_changes(load_historical_memories=False)
    if not uses_debate:
        settings = settings.with_changes(max_debate_rounds=0, max_risk_discuss_rounds=0)
    models, listener = request.create_models(settings), request.context.listener
    policy = WorkflowPolicy(request.name, build_schedule(settings), settings, models, listener, uses_memory)
    return PolicySpec(settings, policy, RoleReflector(models, settings), models, get_required_feeds(settings))


def create_analysis_policy(application: Application, context: RunContext) -> PolicySpec:
    """Return the policy of an analysis in the job `context`: `rules` with that provider, and otherwise `desk`."""
    name = RULES_PROVIDER if application.create_models(context).provider == RULES_PROVIDER else DESK
    return create_debate_policy(PolicyRequest(name, application, context, context.settings))
