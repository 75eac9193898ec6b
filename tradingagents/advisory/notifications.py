"""Plain-text notifications through Apprise."""

from tradingagents.domain.redaction import redact_text
from tradingagents.settings import Settings

_TIMEOUT_SECONDS = 60


def send_notification(settings: Settings, title: str, body: str, is_failure: bool = False) -> list[str]:
    """Send `title` and the redacted `body` to each of `settings.notify_urls`, as a failure if `is_failure`.

    Returns:
        A message for each URL that failed. It names the URL by its 1-based index, since any part can be a secret.
    """
    if not settings.notify_urls:
        return []
    from apprise import Apprise, NotifyFormat, NotifyType

    text, problems = redact_text(body, {*settings.collect_secrets(), *settings.notify_urls}), []
    notify_type = NotifyType.FAILURE if is_failure else NotifyType.INFO
    for index, url in enumerate(settings.notify_urls, 1):
        client = Apprise()
        if not client.add(url):
            problems.append(f"URL {index} of notify_urls is not a valid Apprise URL, so nothing was sent to it.")
        elif not client.notify(text, title, notify_type, NotifyFormat.TEXT, timeout=_TIMEOUT_SECONDS):
            problems.append(f"The notification to URL {index} of notify_urls was not delivered.")
    return problems
