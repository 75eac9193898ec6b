"""Requests generated from the OpenAPI document, valid and invalid, never cause a server error."""

import schemathesis
from hypothesis import Phase, given, settings
from schemathesis import GenerationMode


def test_generated_requests_cause_no_server_error(server, api, monkeypatch):
    # Submitted jobs are stored but do not run, since a generated backtest can take minutes.
    monkeypatch.setattr(server.state, "start", lambda: None)
    server.state.reload_settings()
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    operations, status_codes = [result.ok() for result in schema.get_all_operations()], set()
    assert len(operations) > 20

    for operation in operations:
        for mode in GenerationMode:

            @settings(max_examples=5, phases=[Phase.generate])
            @given(operation.as_strategy(generation_mode=mode))
            def send_request(case):
                response = case.call(base_url=server.url, headers={"Authorization": f"Bearer {server.token}"})
                status_codes.add(response.status_code)
                assert response.status_code < 500, response.text

            if mode is GenerationMode.POSITIVE or list(operation.iter_parameters()) or operation.body:
                send_request()
    assert {200, 202, 400, 404, 422} <= status_codes
