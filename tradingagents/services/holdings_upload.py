"""Keep an uploaded broker's file between its preview and its import."""

import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import write_atomically
from tradingagents.services.holdings import HoldingsService, ImportPreview

_RETENTION_SECONDS = 24 * 3600
_UPLOAD_ID = re.compile(r"[0-9a-f]{32}")
_MAX_NAME_CHARS = 60  # at most 240 bytes


def compute_preview_digest(preview: ImportPreview) -> str:
    """Return a digest of the changes in `preview`, which `HoldingsUploads.commit_import` requires."""
    return compute_digest(preview.effect.changes, preview.effect.replaced, preview.update.day)


class HoldingsUploads:
    """The uploads in the cache directory of `application`. An upload deletes those that are over a day old."""

    def __init__(self, application: Application) -> None:
        self._service = HoldingsService(application)
        self._directory = application.settings.cache_path / "uploads"

    def save_upload(self, file_name: str, content: bytes) -> str:
        """Store `content` and return its id. `file_name` is kept, since it identifies a re-export of an account.

        Raises:
            InputError: `content` is empty.
            StorageError: The file cannot be written.
        """
        if not content:
            raise InputError("Choose a file that is not empty.")
        for directory in self._directory.glob("*"):
            with suppress(FileNotFoundError):
                if time.time() - directory.stat().st_mtime > _RETENTION_SECONDS:
                    self.delete_upload(directory.name)
        name = re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", file_name)[-1])[-_MAX_NAME_CHARS:].strip(" .")
        upload_id = secrets.token_hex(16)
        with write_atomically(self._directory / upload_id / (name or "holdings.csv"), keep_mode=False) as path:
            path.write_bytes(content)
        return upload_id

    def get_path(self, upload_id: str) -> Path:
        """Return the file of `upload_id`. Raises InputError if there is none."""
        if _UPLOAD_ID.fullmatch(upload_id) and (path := next((self._directory / upload_id).glob("*"), None)):
            return path
        raise InputError("This file was imported, discarded or has expired. Upload it again.")

    def preview_import(
        self, upload_id: str, day: str | None, account: str | None, replaced_accounts: tuple[str, ...] = ()
    ) -> ImportPreview:
        """Return `HoldingsService.preview_import` of `upload_id`. Its errors name the file without its directory."""
        path = self.get_path(upload_id)
        try:
            return self._service.preview_import(path, day, account, replaced_accounts)
        except InputError as error:
            raise InputError(str(error).replace(f"{path.parent}{os.sep}", "")) from error

    def commit_import(self, upload_id: str, preview: ImportPreview, digest: str) -> None:
        """Write `preview` and delete `upload_id`. Raises InputError unless `digest` is that of `preview`."""
        if digest != compute_preview_digest(preview):
            raise InputError("The account has changed since the preview, so nothing was saved. Check it again.")
        self._service.commit_import(preview)
        self.delete_upload(upload_id)

    def delete_upload(self, upload_id: str) -> None:
        """Delete the file of `upload_id`, if there is one."""
        if _UPLOAD_ID.fullmatch(upload_id):
            shutil.rmtree(self._directory / upload_id, ignore_errors=True)
