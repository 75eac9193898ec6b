"""A simulated Alpaca account for `serve_http`. With VENDOR_RECORDINGS, its traffic is validated against OpenAPI."""

import json
import os
import threading
from functools import cache
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

from jsonschema import Draft202012Validator

from tests.support.server import Response

KEY_ID, SECRET_KEY = "PKTESTKEYID1234567", "test-secret-0123456789abcdef"
OPEN_STATUSES = ("accepted", "partially_filled")


def _convert_nullable(node):
    if isinstance(node, list):
        return [_convert_nullable(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _convert_nullable(value) for key, value in node.items()}
    return {"anyOf": [node, {"type": "null"}]} if node.pop("nullable", False) else node


@cache
def _load_specification():
    if directory := os.environ.get("VENDOR_RECORDINGS"):
        path = Path(directory) / "../brokers/alpaca-trading-openapi.json"
        return _convert_nullable(json.loads(path.read_text(encoding="utf-8")))
    return None


def list_violations(request, response):
    if not (specification := _load_specification()):
        return []
    operation = specification["paths"][request.path]["post" if request.body else "get"]
    parameter_names = {parameter["name"] for parameter in operation.get("parameters", [])}
    violations, documents = [*(request.query.keys() - parameter_names)], []
    if request.body:
        documents.append((operation["requestBody"], request.json))
        violations += (
            request.json.keys() - operation["requestBody"]["content"]["application/json"]["schema"]["properties"].keys()
        )
    if response.status == 200:
        documents.append((operation["responses"]["200"], response.body))
    for definition, document in documents:
        schema = definition["content"]["application/json"]["schema"] | {"components": specification["components"]}
        violations += [error.message for error in Draft202012Validator(schema).iter_errors(document)]
    return violations


class FakeAlpaca:
    """Fills at 100 a share. Like a margin account, it permits borrowing and short sales.

    `fill_limits` caps the shares of a symbol that fill at once. `rejections` has a message by symbol. Each item of
    `post_hooks` handles one POST: it receives the function that processes it, and returns the response.
    """

    def __init__(self, cash, shares):
        self.cash, self.shares = cash, shares
        self.orders, self.fill_limits, self.rejections = {}, {}, {}
        self.requests, self.violations, self.post_hooks = [], [], []
        self._lock = threading.RLock()

    def __call__(self, request):
        self.requests.append(request)
        if (request.headers.get("apca-api-key-id"), request.headers.get("apca-api-secret-key")) != (KEY_ID, SECRET_KEY):
            return Response({"message": f"bad key {request.headers.get('apca-api-secret-key')}"}, 401)
        if request.body and self.post_hooks:
            return self.post_hooks.pop(0)(lambda: self._process_request(request))
        return self._process_request(request)

    @property
    def posts(self):
        return [(body["side"], body["symbol"], int(body["qty"])) for body in (r.json for r in self.requests if r.body)]

    def fill_order(self, symbol, shares, status=None):
        with self._lock:
            order = next(order for order in reversed(self.orders.values()) if order["symbol"] == symbol)
            filled_shares, change = int(order["filled_qty"]) + shares, shares if order["side"] == "buy" else -shares
            self.shares[symbol] = self.shares.get(symbol, 0) + change
            self.cash -= 100 * change
            if filled_shares:
                order |= {"filled_qty": str(filled_shares), "filled_avg_price": "100"}
                order["status"] = "filled" if filled_shares == int(order["qty"]) else "partially_filled"
            order["status"] = status or order["status"]

    def _process_request(self, request):
        with self._lock:
            response = self._create_order(request.json) if request.body else self._read_resource(request)
            self.violations += list_violations(request, response)
            return response

    def _read_resource(self, request):
        match request.path:
            case "/v2/account":
                identity = {"id": str(uuid5(NAMESPACE_OID, "account")), "account_number": "PA1", "status": "ACTIVE"}
                return Response(identity | {"currency": "USD", "cash": str(self.cash), "buying_power": "1000000"})
            case "/v2/positions":
                return Response([self._build_position(*item) for item in self.shares.items() if item[1]])
            case "/v2/orders":
                return Response([order for order in self.orders.values() if order["status"] in OPEN_STATUSES])
            case "/v2/orders:by_client_order_id" if order := self.orders.get(request.query["client_order_id"]):
                return Response(order)
        return Response({"code": 40410000, "message": "not found"}, 404)

    def _create_order(self, body):
        symbol, client_order_id = body["symbol"], body["client_order_id"]
        if client_order_id in self.orders:
            return Response({"code": 40010001, "message": "client_order_id must be unique"}, 422)
        if symbol in self.rejections:
            return Response({"code": 40310000, "message": self.rejections[symbol]}, 403)
        state = {"status": "accepted", "notional": None, "filled_qty": "0", "filled_avg_price": None}
        self.orders[client_order_id] = body | state | {"id": str(uuid5(NAMESPACE_OID, client_order_id))}
        self.fill_order(symbol, self.fill_limits.get(symbol, int(body["qty"])))
        return Response(self.orders[client_order_id])

    def _build_position(self, symbol, shares):
        changes = ("unrealized_pl", "unrealized_plpc", "unrealized_intraday_pl", "unrealized_intraday_plpc")
        return dict.fromkeys((*changes, "change_today"), "0") | {
            "asset_id": str(uuid5(NAMESPACE_OID, symbol)),
            "symbol": symbol,
            "exchange": "NASDAQ",
            "asset_class": "us_option" if len(symbol) > 10 else "us_equity",
            "asset_marginable": True,
            "side": "long" if shares > 0 else "short",
            "qty": str(shares),
            "avg_entry_price": "90",
            "cost_basis": str(90 * shares),
            "market_value": str(100 * shares),
            "current_price": "100",
            "lastday_price": "100",
        }
