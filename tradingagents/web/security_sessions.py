"""The server's token, and the sessions, CSRF tokens and sign-in tickets that are derived from it."""

import hmac
import secrets
import time
from dataclasses import dataclass

SESSION_SECONDS = 30 * 24 * 3600
TICKET_SECONDS = 300


@dataclass(frozen=True)
class Session:
    """A browser's session: its `cookie` value, and the `csrf_token` that its forms must send."""

    cookie: str
    csrf_token: str


def is_same_secret(candidate: str, secret: str) -> bool:
    """Return whether `candidate` equals `secret`, in constant time."""
    return hmac.compare_digest(candidate.encode(errors="replace"), secret.encode(errors="replace"))


class Authenticator:
    """Verifies credentials against `token`. Sessions are signed, so they outlive a restart with the same token."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._ticket_expiry_times: dict[str, float] = {}

    def is_token(self, candidate: str) -> bool:
        """Return whether `candidate` is the server's token."""
        return is_same_secret(candidate, self._token)

    def create_ticket(self) -> str:
        """Return a value that signs in once within TICKET_SECONDS, for use where other processes can read it."""
        ticket = secrets.token_urlsafe(32)
        self._ticket_expiry_times[ticket] = time.time() + TICKET_SECONDS
        return ticket

    def redeem_ticket(self, ticket: str) -> bool:
        """Invalidate `ticket`, and return whether it was valid."""
        return self._ticket_expiry_times.pop(ticket, 0) > time.time()

    def create_session(self) -> Session:
        """Return a new session, which expires after SESSION_SECONDS."""
        return self._sign_session(f"{secrets.token_hex(16)}.{int(time.time()) + SESSION_SECONDS}")

    def find_session(self, cookie: str) -> Session | None:
        """Return the session of `cookie`, or None if its signature is invalid or it has expired."""
        payload = cookie.rpartition(".")[0]
        session = self._sign_session(payload)
        is_valid = is_same_secret(cookie, session.cookie) and int(payload.rpartition(".")[2]) > time.time()
        return session if is_valid else None

    def _sign_session(self, payload: str) -> Session:
        return Session(f"{payload}.{self._sign('session', payload)}", self._sign("csrf", payload))

    def _sign(self, purpose: str, payload: str) -> str:
        key, message = self._token.encode(), f"{purpose}:{payload}".encode(errors="replace")
        return hmac.digest(key, message, "sha256").hex()
