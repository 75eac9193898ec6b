"""The web app and the HTTP API. Routes parse a request, call a service and render its result."""
