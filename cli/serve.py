"""`serve`: run the web app and the HTTP API."""

from typing import Annotated

from typer import Option

from cli import options
from cli.output import print_stderr

_MIN_NETWORK_TOKEN_LENGTH = 16


def serve_app(
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, metavar="N", help="0 selects a free port.")] = 8765,
    browser: Annotated[bool, Option(help="Open the browser, signed in.")] = True,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name that clients use for this server.")
    ] = None,
) -> None:
    """Run the web app and the HTTP API, until Ctrl-C.

    \b
    Examples:
      tradingagents serve
      tradingagents serve --port 9000 --no-browser
    """
    import ipaddress
    import secrets
    import threading
    import webbrowser

    from tradingagents.domain.errors import InputError
    from tradingagents.web.app import create_app
    from tradingagents.web.app_server import AppServer, get_listener_url, open_listener

    configured_token = options.load_cli_settings().server_token
    token = configured_token.get_secret_value() if configured_token else secrets.token_urlsafe(32)
    if not host.strip():
        raise InputError("--host is empty. To listen on every interface, use 0.0.0.0.")
    with open_listener(host, port) as listener:
        url = get_listener_url(listener)
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            if len(token) < _MIN_NETWORK_TOKEN_LENGTH:
                raise InputError(
                    f"Beyond loopback, TRADINGAGENTS_SERVER_TOKEN needs {_MIN_NETWORK_TOKEN_LENGTH} or more characters."
                )
            print_stderr("Other machines can connect, and HTTP is not encrypted. Use a TLS proxy or an SSH tunnel.")
        app = create_app(options.load_cli_settings, token, [host, listener.getsockname()[0], *(allow_host or ())])

        def announce_server() -> None:
            if configured_token:
                print(f"Serving at {url}/ (sign in with TRADINGAGENTS_SERVER_TOKEN)", flush=True)
            else:
                print(f"Serving at {url}/?token={token}", flush=True)
            print_stderr("Press Ctrl-C to stop. Unfinished jobs resume at the next start.")
            if browser:
                # Other users can read a browser's command line, so it gets a single-use ticket.
                link = f"{url}/?token={app.state.authenticator.create_ticket()}"
                threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

        AppServer(app, announce_server).run([listener])
