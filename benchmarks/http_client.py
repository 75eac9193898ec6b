"""An HTTP client that times each request under the route that serves it."""

import httpx
from fastapi.routing import iter_route_contexts
from starlette.routing import compile_path

from benchmarks.report import MeasurementError
from benchmarks.timing import CallTimer
from tradingagents.settings import Settings
from tradingagents.web.app import create_app


def list_route_patterns(home):
    """Return the regular expression of each "METHOD /path" of the web app on `home`, in the order of matching."""
    app, patterns = create_app(lambda: Settings(home=home), "unused-token"), {}
    app.state.server.close()
    for route in iter_route_contexts(app.routes):
        path = route.path if route.methods else f"{route.path}/{{file:path}}"  # a mount has no methods
        patterns |= {f"{method} {path}": compile_path(path)[0] for method in route.methods or ["GET"]}
    return patterns


class RouteTimer(CallTimer):
    """Sends requests through `client` to the server on `home`. A label is a route and its query's parameter names.

    Attributes:
        route_patterns: The result of `list_route_patterns`.
        measured_routes: The keys of `route_patterns` that have been requested.
    """

    def __init__(self, client, home):
        super().__init__()
        self.client, self.route_patterns, self.measured_routes = client, list_route_patterns(home), set()

    def send_request(self, method, path, **content):
        """Time and return the response to `method` on `path` with `content`. Raises MeasurementError on an error."""
        url = httpx.URL(path)
        route = next(
            (name for name, regex in self.route_patterns.items() if name.startswith(method) and regex.match(url.path)),
            f"{method} {url.path}",
        )
        self.measured_routes.add(route)
        label = f"{route}?{'&'.join(url.params)}".removesuffix("?")
        return self.measure_call(label, self._send_checked_request, method, url, content)

    def submit_job(self, path, body):
        """Post the JSON `body` to `path`, and return the id of the new job."""
        return self.send_request("POST", path, json=body).json()["job_id"]

    def get_job(self, job_id):
        """Return the job `job_id`. The request is not timed."""
        return self.client.get(f"/api/jobs/{job_id}").raise_for_status().json()

    def wait_for_job(self, job_id):
        """Return the job `job_id` once its event stream has ended. The requests are not timed."""
        self.client.get(f"/api/jobs/{job_id}/events").raise_for_status()
        return self.get_job(job_id)

    def run_job(self, path, body):
        """Submit `body` to `path`, and return the finished job. Raises MeasurementError unless it succeeded."""
        job = self.wait_for_job(self.submit_job(path, body))
        if job["status"] != "succeeded":
            raise MeasurementError(f"The job of POST {path} is {job['status']}: {job['error']}")
        return job

    def _send_checked_request(self, method, url, content):
        response = self.client.request(method, url, **content)
        # A redirect in response to a GET means that the page was not rendered.
        if response.is_error or (method == "GET" and response.is_redirect):
            raise MeasurementError(f"{method} {url} returned status {response.status_code}: {response.text[-300:]}")
        return response
