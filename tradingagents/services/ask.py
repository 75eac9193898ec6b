"""Answer follow-up questions about a saved analysis."""

from tradingagents.agents.questions import Answer, QuestionContext
from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.text import strip_control_chars
from tradingagents.run_context import RunContext
from tradingagents.runs.answer_store import AskResult, load_answers, save_answer
from tradingagents.services.runs import RunHistory
from tradingagents.settings import get_env_name

__all__ = ["MAX_QUESTION_LENGTH", "AskResult", "ask_about_run", "list_answers"]

MAX_QUESTION_LENGTH = 2000


def ask_about_run(application: Application, context: RunContext, run_id: str, question: str) -> AskResult:
    """Answer `question` with one model call on the run's record, and save the answer with the run.

    The prompt holds nothing later than the run: no new data, no outcome and no earlier answer.

    Args:
        application: The saved runs and the model clients.
        context: The job, whose settings select the model and whose budget pays for the call.
        run_id: The start of a run's id, or its short id.
        question: At most MAX_QUESTION_LENGTH characters.

    Raises:
        InputError: `question` is empty or too long, `run_id` matches no single run, or no language model is set up.
        TradingAgentsError: As `ModelClient.request_reply` does. Nothing was saved.
    """
    question = strip_control_chars(question).strip()
    if not 0 < len(question) <= MAX_QUESTION_LENGTH:
        raise InputError(f"A question must have 1 to {MAX_QUESTION_LENGTH:,} characters, not {len(question):,}.")
    record = RunHistory(application).find_run(run_id).record
    models = application.create_models(context)
    client = models.get_client("deep") or models.get_client("quick")
    if client is None:
        raise InputError(
            "The rules provider cannot answer questions. "
            f"Choose a model in the settings ({get_env_name('llm_provider')}), or with --provider and --model."
        )
    question_context = QuestionContext(record, question)
    call = client.request_reply("Follow-up question", question_context.build_prompt(context.settings), Answer)
    unverified, notes = question_context.check_figures(call.reply.answer, call.prompt)
    result = AskResult(
        run_id=record.id,
        question=question,
        answer=call.reply.answer,
        asked_at=context.clock(),
        model=client.spec.label,
        usage=call.usage,
        unverified=unverified,
        notes=(*call.notes, *notes),
        prompt=str(call.prompt),
    )
    save_answer(application.settings.results_path, result)
    return result


def list_answers(application: Application, run_id: str) -> list[AskResult]:
    """Return the saved answers of the run that `run_id` matches, oldest first.

    Raises:
        InputError: `run_id` matches no single run, or a saved answer is unreadable.
    """
    return load_answers(application.settings.results_path, RunHistory(application).find_run(run_id).record.id)
