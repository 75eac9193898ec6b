"""Authentication, the Host and Origin checks, CSRF, response headers and size limits."""

import re
import time
from typing import Annotated

import pytest
from fastapi import Form, Request, UploadFile
from hypothesis import given
from hypothesis import strategies as st

from tradingagents.domain.errors import InputError
from tradingagents.web import security_sessions
from tradingagents.web.rendering import redirect_to
from tradingagents.web.security_sessions import Authenticator

MEBIBYTE = 1_048_576


@pytest.fixture
def submissions(server):
    """Adds routes that have no security code of their own, and returns what they received."""
    received = []

    @server.app.post("/test/form")
    def submit_form(request: Request, text: Annotated[str, Form()]):
        received.append(text)
        return redirect_to(request, "/runs", flash=text)

    @server.app.post("/test/upload")
    def upload_file(file: UploadFile):
        received.append(file.size)

    @server.app.get("/test/error")
    def raise_error(is_expected: bool):
        raise (InputError if is_expected else KeyError)(f"<b>bad</b> {server.token}")

    return received


def test_every_route_rejects_missing_and_invalid_credentials(server, api, open_client):
    operations = [
        (method, re.sub(r"{\w+}", "1", path))
        for path, methods in api.get("/openapi.json").json()["paths"].items()
        for method in methods
    ]
    operations += [("get", path) for path in ("/", "/settings", "/openapi.json", "/static/app.css", "/missing")]
    assert len(operations) > 25
    anonymous = open_client(server, None)
    for headers in ({}, {"Authorization": f"Bearer {server.token}x"}, {"Authorization": b"Bearer \xff"}):
        assert {anonymous.request(method, path, headers=headers).status_code for method, path in operations} == {401}
    assert anonymous.get("/api/runs", params={"token": server.token}).status_code == 401
    assert [api.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(("path", "location"), [("/", "/"), ("/runs", "/runs"), ("//other.test/a", "/other.test/a")])
def test_sign_in_link_sets_a_cookie_and_redirects_without_the_token(server, open_client, path, location):
    anonymous = open_client(server, None)
    response = anonymous.get(f"{server.url}{path}?token={server.token}", follow_redirects=False)
    assert (response.status_code, response.headers["location"]) == (303, location)
    cookie = response.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and server.token not in cookie
    assert anonymous.get("/api/runs").json() == []


def test_ticket_signs_in_once(server, open_client):
    ticket = server.app.state.authenticator.create_ticket()
    responses = [open_client(server, None).get("/", params={"token": ticket}, follow_redirects=False) for _ in range(2)]
    assert [response.status_code for response in responses] == [303, 401]


def test_session_is_valid_only_with_the_same_token_and_until_it_expires(monkeypatch):
    authenticator = Authenticator("first")
    session, ticket, now = authenticator.create_session(), authenticator.create_ticket(), time.time()
    assert Authenticator("first").find_session(session.cookie) == session
    assert Authenticator("second").find_session(session.cookie) is None
    monkeypatch.setattr(security_sessions.time, "time", lambda: now + 301)
    assert authenticator.find_session(session.cookie) and not authenticator.redeem_ticket(ticket)
    monkeypatch.setattr(security_sessions.time, "time", lambda: now + 31 * 86_400)
    assert authenticator.find_session(session.cookie) is None


@given(st.integers(0, 107), st.text(max_size=3))
def test_modified_cookie_is_rejected(index, replacement):
    authenticator = Authenticator("token")
    cookie = authenticator.create_session().cookie
    modified = cookie[:index] + replacement + cookie[index + 1 :]
    assert (authenticator.find_session(modified) is None) == (modified != cookie)


def test_sign_in_form_in_a_browser(server, open_page):
    page = open_page(server, "phone")
    page.context.clear_cookies()
    page.goto("/runs")
    page.get_by_label("Token").fill("invalid")
    page.get_by_role("button", name="Sign in").click()
    assert "invalid" in page.get_by_role("alert").inner_text()
    page.get_by_label("Token").fill(server.token)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "sign-in" not in url)
    assert server.token not in page.url + page.content()
    assert page.evaluate("document.cookie") == ""
    assert page.request.get("/api/runs").status == 200


def test_host_origin_and_fetch_metadata_are_checked(server, api):
    port = int(server.url.rpartition(":")[2])
    cases = [
        ({"Host": f"localhost:{port}"}, 200),
        ({"Host": f"[::1]:{port}"}, 200),
        *(({"Host": host}, 400) for host in ("other.test", "localhost.other.test", "a@localhost", "192.0.2.1", "[")),
        ({"Origin": server.url}, 200),
        *(({"Origin": origin}, 403) for origin in ("null", "http://other.test", f"http://127.0.0.1:{port + 1}")),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ]
    for path in ("/api/runs", "/static/app.css"):
        assert [(headers, api.get(path, headers=headers).status_code) for headers, _ in cases] == cases


def test_wildcard_host_allows_ip_addresses_and_listed_names(data, start_server, open_client):
    api = open_client(start_server(hosts=["0.0.0.0", "Desk.test"]), "bearer")
    expected = {"192.0.2.1:80": 200, "desk.test": 200, "other.test": 400}
    assert {host: api.get("/api/runs", headers={"Host": host}).status_code for host in expected} == expected


def test_unsafe_method_needs_the_csrf_token_of_its_session(server, client, open_client, submissions):
    csrf_token, other_token = client.headers.pop("X-CSRF-Token"), open_client(server).headers["X-CSRF-Token"]
    for fields in ({}, {"csrf_token": ""}, {"csrf_token": "é"}, {"csrf_token": other_token}):
        assert client.post("/test/form", data={"text": "forged", **fields}).status_code == 403
    assert client.post("/api/watchlist", json={"tickers": ["AMD"]}).status_code == 403
    assert client.delete("/api/watchlist/AMD").status_code == 403
    assert submissions == []

    response = client.post("/test/form", data={"text": "<i>saved</i>", "csrf_token": csrf_token})
    assert submissions == ["<i>saved</i>"]
    assert "&lt;i&gt;saved&lt;/i&gt;" in response.text
    assert "&lt;i&gt;saved" not in client.get("/runs").text


def test_size_limits_apply_to_declared_and_chunked_bodies(client, submissions):
    headers = {"Content-Type": "application/json"}
    for padding, status_code in ((MEBIBYTE - 19, 200), (MEBIBYTE - 18, 413)):
        body = b'{"tickers":["AMD"]}' + b" " * padding
        for content in (body, iter([body[:100], body[100:]])):
            response = client.post("/api/watchlist", content=content, headers=headers)
            assert response.status_code == status_code
            assert status_code == 200 or "1 MiB" in response.json()["detail"]
    assert client.post("/test/upload", files={"file": bytes(9 * MEBIBYTE)}).status_code == 200
    upload = client.build_request("POST", "/test/upload", files={"file": bytes(10 * MEBIBYTE)})
    headers = {"Content-Type": upload.headers["Content-Type"]}
    for content in (upload.read(), iter([upload.read()])):
        response = client.post("/test/upload", content=content, headers=headers)
        assert (response.status_code, "10 MiB" in response.text) == (413, True)
    assert submissions == [9 * MEBIBYTE]


def test_errors_are_escaped_and_redacted_and_have_security_headers(server, client, open_client, submissions, caplog):
    expected, unexpected = (client.get("/test/error", params={"is_expected": flag}) for flag in (True, False))
    assert (expected.status_code, unexpected.status_code) == (400, 500)
    assert "&lt;b&gt;bad&lt;/b&gt; [hidden]" in expected.text
    assert "KeyError" in caplog.text and server.token not in caplog.text + unexpected.text
    for response in (expected, unexpected, client.get("/static/app.css"), open_client(server, None).get("/")):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert response.headers["x-content-type-options"] == "nosniff"
