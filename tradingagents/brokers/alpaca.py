"""Alpaca's trading API."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import httpx
from pydantic import BaseModel, FiniteFloat, TypeAdapter

from tradingagents.brokers.live_trading import is_live_url, is_loopback_url
from tradingagents.domain.broker import BrokerAccount, BrokerOrder, OrderStatus
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import parse_ticker
from tradingagents.domain.planned_order import Side
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.statement import AssetKind, StatementRow
from tradingagents.domain.text import collapse_whitespace, truncate_text
from tradingagents.infrastructure.adaptive_rate_limit import AdaptiveRateLimiter
from tradingagents.infrastructure.cancellation import run_with_timeout
from tradingagents.infrastructure.http import RetryPolicy, ThrottledError, TransientError, translate_response_errors
from tradingagents.infrastructure.retry_after import parse_retry_delay
from tradingagents.settings import Settings

PAPER_URL = "https://paper-api.alpaca.markets"
REQUEST_TIMEOUT_SECONDS = 30.0

_NAME = "Alpaca"
_KEY_HEADERS = {"APCA_API_KEY_ID": "APCA-API-KEY-ID", "APCA_API_SECRET_KEY": "APCA-API-SECRET-KEY"}
_MAX_LISTED_ORDERS = 500
_MAX_MESSAGE_CHARS = 200
_REJECTION_STATUSES = (400, 403, 422)
_ASSET_KINDS: dict[str, AssetKind] = {"us_equity": "security", "us_option": "option"}
# Every other status is that of an order that may still fill.
_ORDER_STATUSES: dict[str, OrderStatus] = {
    "partially_filled": "partially_filled",
    "filled": "filled",
    "canceled": "cancelled",
    "replaced": "cancelled",
    "expired": "expired",
    "rejected": "rejected",
}


class _Account(BaseModel):
    id: str
    account_number: str = ""
    currency: str = "USD"
    cash: FiniteFloat
    buying_power: FiniteFloat | None = None
    account_blocked: bool = False
    trading_blocked: bool = False
    trade_suspended_by_user: bool = False


class _Position(BaseModel):
    symbol: str
    asset_class: str
    side: Literal["long", "short"]
    qty: FiniteFloat
    qty_available: FiniteFloat | None = None
    avg_entry_price: FiniteFloat
    market_value: FiniteFloat


class _Order(BaseModel):
    symbol: str = ""
    side: Side | Literal[""] = ""  # a multi-leg order has neither
    status: str
    qty: FiniteFloat | None = None
    notional: FiniteFloat | None = None
    limit_price: FiniteFloat | None = None
    filled_qty: FiniteFloat = 0.0
    filled_avg_price: FiniteFloat | None = None

    @property
    def reserved_cash(self) -> float:
        if self.side != "buy":
            return 0.0
        # A market order has no upper bound on its cost.
        return self.notional or ((self.qty or 0) - self.filled_qty) * (self.limit_price or float("inf"))


class AlpacaBroker:
    """The Alpaca account that the keys in `settings` select, at `broker_url` or else the paper endpoint.

    Raises:
        InputError: A key is missing or belongs to another address, or a remote address is not HTTPS.
    """

    def __init__(self, settings: Settings) -> None:
        destination = settings.credentials.resolve_destination("apca_api", settings.broker_url, "broker_url")
        url = (destination.url or PAPER_URL).removesuffix("/v2")
        if not url.startswith("https://") and not is_loopback_url(url):
            raise InputError(f"{destination.variable} must begin with https://, unless its host is loopback.")
        self._headers: dict[str, str] = {}
        for variable, header in _KEY_HEADERS.items():
            key = settings.credentials.get_key(variable, destination)
            if key is None or not key.get_secret_value().isascii():
                raise InputError(f"{variable} is missing or invalid. {_NAME} needs {' and '.join(_KEY_HEADERS)}.")
            self._headers[header] = key.get_secret_value()
        self.is_live = is_live_url(url, PAPER_URL)
        self._retry_policy = RetryPolicy(AdaptiveRateLimiter())
        # httpx follows no redirect by default. A proxy must not receive the keys of a plain-text loopback request.
        self._client = httpx.Client(
            base_url=url, headers=self._headers, timeout=REQUEST_TIMEOUT_SECONDS, trust_env=not is_loopback_url(url)
        )

    def close(self) -> None:
        """Close the connection pool."""
        self._client.close()

    def fetch_account(self) -> BrokerAccount:
        """Return the account's cash, positions and open orders. Raises UnavailableError if a request fails."""
        return self._retry_policy.call_with_retries(self._read_account)

    def fetch_order(self, order: BrokerOrder) -> BrokerOrder | None:
        """Return the state of `order`, or None if Alpaca lacks it. Raises UnavailableError if the request fails."""
        return self._retry_policy.call_with_retries(lambda: self._read_order(order))

    def submit_order(self, order: BrokerOrder) -> BrokerOrder:
        """Place `order` unless Alpaca has it, and return its state. Raises UnavailableError if that is unknown."""
        return self._retry_policy.call_with_retries(lambda: self._read_order(order) or self._post_order(order))

    def _read_account(self) -> BrokerAccount:
        initial_cash = self._get_parsed(_Account, "/v2/account").cash
        orders = self._get_parsed(list[_Order], "/v2/orders", {"status": "open", "limit": _MAX_LISTED_ORDERS})
        positions = self._get_parsed(list[_Position], "/v2/positions")
        account = self._get_parsed(_Account, "/v2/account")
        if account.cash != initial_cash:
            raise TransientError(f"The cash at {_NAME} changed while its positions were read")
        name = f"{_NAME} {'live' if self.is_live else 'paper'} {self._sanitize(account.account_number or account.id)}"
        rows = tuple(_build_row(line, item, name, account.currency) for line, item in enumerate(positions, 1))
        short_value = sum(abs(position.market_value) for position in positions if position.side == "short")
        free_cash = account.cash - short_value - sum(order.reserved_cash for order in orders)
        if account.buying_power is not None:
            free_cash = min(free_cash, account.buying_power)
        return BrokerAccount(
            name=name,
            currency=account.currency,
            cash=account.cash,
            free_cash=max(0.0, free_cash) if len(orders) < _MAX_LISTED_ORDERS else 0.0,
            positions=rows,
            sellable_shares={
                row.ticker: position.qty if position.qty_available is None else position.qty_available
                for row, position in zip(rows, positions, strict=True)
                if row.ticker and position.side == "long"
            },
            open_orders=frozenset((order.symbol, order.side) for order in orders if order.side),
            can_trade=not (account.account_blocked or account.trading_blocked or account.trade_suspended_by_user),
        )

    def _read_order(self, order: BrokerOrder) -> BrokerOrder | None:
        parameters = {"client_order_id": order.client_order_id}
        response = self._send_request("GET", "/v2/orders:by_client_order_id", parameters)
        return None if response.status_code == 404 else _update_order(order, self._parse_response(_Order, response))

    def _post_order(self, order: BrokerOrder) -> BrokerOrder:
        body = {
            "client_order_id": order.client_order_id,
            "symbol": order.ticker,
            "side": order.side,
            "qty": f"{order.shares:.0f}",
            "time_in_force": "day",
        } | ({"type": "limit", "limit_price": str(order.limit_price)} if order.limit_price else {"type": "market"})
        response = self._send_request("POST", "/v2/orders", body=body)
        if response.status_code not in _REJECTION_STATUSES:
            return _update_order(order, self._parse_response(_Order, response))
        # An earlier request with this id may have been processed since the lookup.
        if existing := self._read_order(order):
            return existing
        if "client_order_id" in response.text:
            raise TransientError(f"{_NAME} refused {order.client_order_id} as a duplicate, and does not list it yet")
        return replace(order, status="rejected", message=self._extract_message(response))

    def _get_parsed[T](self, body_type: type[T], path: str, parameters: Mapping[str, Any] | None = None) -> T:
        return self._parse_response(body_type, self._send_request("GET", path, parameters))

    def _send_request(
        self, method: str, path: str, parameters: Mapping[str, Any] | None = None, body: object = None
    ) -> httpx.Response:
        try:
            response = run_with_timeout(
                REQUEST_TIMEOUT_SECONDS, lambda: self._client.request(method, path, params=parameters, json=body)
            )
        except (TimeoutError, httpx.HTTPError) as error:
            # Not chained: the cause can contain a header.
            raise TransientError(f"{_NAME} sent no complete response ({type(error).__name__})") from None
        if response.status_code == 429 or response.is_server_error:
            error_type = TransientError if response.is_server_error else ThrottledError
            raise error_type(f"{_NAME} answered {response.status_code}", parse_retry_delay(response.headers) or 0)
        return response

    def _parse_response[T](self, body_type: type[T], response: httpx.Response) -> T:
        if not response.is_success:
            names = " and ".join(_KEY_HEADERS) if response.status_code in (401, 403) else "broker_url"
            raise UnavailableError(f"{_NAME} answered {self._extract_message(response)}; check {names}")
        with translate_response_errors(_NAME):
            return TypeAdapter(body_type).validate_json(response.content)

    def _extract_message(self, response: httpx.Response) -> str:
        with suppress(ValueError, LookupError, TypeError):
            return f"{response.status_code}, {self._sanitize(str(response.json()['message']))}"
        return str(response.status_code)

    def _sanitize(self, text: str) -> str:
        return truncate_text(collapse_whitespace(redact_text(text, self._headers.values())), _MAX_MESSAGE_CHARS)


def _build_row(line: int, position: _Position, account_name: str, currency: str) -> StatementRow:
    sign, ticker = -1 if position.side == "short" else 1, ""
    kind = _ASSET_KINDS.get(position.asset_class, "other")
    if kind == "security":
        try:
            ticker = parse_ticker(position.symbol)
        except InputError:
            kind = "other"
    return StatementRow(
        line=line,
        account=account_name,
        kind=kind,
        name=ticker or position.symbol,
        ticker=ticker,
        description="",
        quantity=sign * abs(position.qty),
        price=None,  # the quantity is current, so no date or split may be inferred from a price
        value=sign * abs(position.market_value),
        cost=position.avg_entry_price if position.avg_entry_price > 0 else None,
        currency=currency,
    )


def _update_order(order: BrokerOrder, reply: _Order) -> BrokerOrder:
    return replace(
        order,
        side=reply.side or order.side,
        shares=reply.qty or order.shares,
        limit_price=reply.limit_price,
        status=_ORDER_STATUSES.get(reply.status, "partially_filled" if reply.filled_qty else "open"),
        filled_shares=reply.filled_qty,
        fill_price=reply.filled_avg_price if reply.filled_qty else None,
    )
