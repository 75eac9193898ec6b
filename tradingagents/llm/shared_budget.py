"""One budget for several processes, counted in Redis. The job stops if the counter is lost."""

import json
import uuid
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from typing import Any, cast

from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import BudgetError
from tradingagents.infrastructure.cancellation import POLL_SECONDS, CancellationToken
from tradingagents.infrastructure.redis_connection import KEY_PREFIX, RedisConnection
from tradingagents.llm.budget import Budget, Reservation
from tradingagents.llm.providers import ModelSpec
from tradingagents.settings import Settings

_COUNTER_TTL_SECONDS = 7 * 24 * 3600
_USAGE_FIELD = b"spent"
_NO_OWNER = "none"  # the name of no live process
_COUNTER_LOST_MESSAGE = (
    "Stopped, because Redis was lost or emptied, and with it the usage counter of the spending cap. "
    "The replies so far are cached. Run it again to resume."
)


class SharedBudget(Budget):
    """A budget whose counter is a Redis hash: one field for the recorded usage, and one for each reservation.

    `total_usage` covers only this process.

    Args:
        settings: The caps.
        redis: Stores the counter.
        name: Identifies a counter that `create_counter` created.
    """

    def __init__(self, settings: Settings, redis: RedisConnection, name: str) -> None:
        super().__init__(settings)
        self.name = name
        self._redis = redis
        self._is_counter_lost = False

    @classmethod
    def create_counter(cls, settings: Settings, redis: RedisConnection, initial_usage: Usage) -> SharedBudget:
        """Return a budget with the caps of `settings` and a new counter in `redis`, starting at `initial_usage`.

        Raises:
            BudgetError: Redis is unreachable.
        """
        budget = cls(settings, redis, uuid.uuid4().hex)
        budget.total_usage = initial_usage
        with budget._use_counter() as key:
            pipeline = redis.client.pipeline()
            pipeline.hset(key, _USAGE_FIELD, json.dumps(astuple(initial_usage)))
            pipeline.expire(key, _COUNTER_TTL_SECONDS).execute()
        return budget

    def record_usage(self, spec: ModelSpec, usage: Usage) -> None:
        """Add `usage`, that of one call to the model `spec`, to this process's total and to the counter."""
        super().record_usage(spec, usage)
        if usage.cached_calls:
            return

        def add_usage(pipeline: Any) -> None:
            recorded_usage, _ = _read_counter(pipeline, key)
            pipeline.multi()
            pipeline.hset(key, _USAGE_FIELD, json.dumps(astuple(recorded_usage + usage)))
            pipeline.expire(key, _COUNTER_TTL_SECONDS)

        # This reply is paid for, so a lost counter fails the next reservation instead.
        with suppress(BudgetError), self._use_counter() as key:
            self._redis.client.transaction(add_usage, key)

    @contextmanager
    def reserve_call(
        self, spec: ModelSpec, request_text: str, max_output_tokens: int, cancellation: CancellationToken
    ) -> Generator[Reservation]:
        """Reserve as `Budget.reserve_call` does, across processes. Also raises BudgetError if the counter is lost."""
        request_id = uuid.uuid4().hex
        with super().reserve_call(spec, request_text, max_output_tokens, cancellation) as reservation:
            while (max_usage := self._try_reserve_shared(request_id, spec, reservation.max_usage)) is None:
                cancellation.sleep_for(POLL_SECONDS)
            reservation.max_usage = max_usage
            try:
                yield reservation
            finally:
                with suppress(BudgetError), self._use_counter() as key:
                    if reservation.is_unconfirmed:
                        self._redis.client.hset(key, request_id, json.dumps([_NO_OWNER, astuple(max_usage)]))
                    else:
                        self._redis.client.hdel(key, request_id)

    def _try_reserve_shared(self, request_id: str, spec: ModelSpec, local_usage: Usage) -> Usage | None:
        def add_reservation(pipeline: Any) -> Usage | None:
            recorded_usage, reservations = _read_counter(pipeline, key)
            committed_usage = sum((usage for _, usage in reservations), recorded_usage)
            # A dead process's request may have been charged, so its reservation counts but is not waited for.
            can_wait = any(map(self._redis.is_process_alive, {owner for owner, _ in reservations}))
            max_usage = self._fit_request(
                spec, local_usage.input_tokens, local_usage.output_tokens, committed_usage, can_wait
            )
            if max_usage:
                pipeline.multi()
                pipeline.hset(key, request_id, json.dumps([self._redis.get_process_name(), astuple(max_usage)]))
            return max_usage

        with self._use_counter() as key:
            return cast(Usage | None, self._redis.client.transaction(add_reservation, key, value_from_callable=True))

    @contextmanager
    def _use_counter(self) -> Generator[str]:
        # The key includes the server's run_id, because a restart can restore an older counter from a snapshot.
        if self._is_counter_lost:
            raise BudgetError(_COUNTER_LOST_MESSAGE)
        try:
            yield f"{KEY_PREFIX}cap:{self.name}:{self._redis.client.info('server')['run_id']}"
        except self._redis.errors:
            self._is_counter_lost = True
            self._redis.unsubscribe()
            raise BudgetError(_COUNTER_LOST_MESSAGE) from None


def _read_counter(pipeline: Any, key: str) -> tuple[Usage, list[tuple[str, Usage]]]:
    fields = {name: json.loads(value) for name, value in pipeline.hgetall(key).items()}
    if _USAGE_FIELD not in fields:
        raise BudgetError(_COUNTER_LOST_MESSAGE)
    recorded_usage = Usage(*fields.pop(_USAGE_FIELD))
    return recorded_usage, [(owner, Usage(*usage)) for owner, usage in fields.values()]
