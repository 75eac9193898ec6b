"""The backup file: a ZIP archive with a manifest of sizes, checksums and modification times."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from pydantic import AwareDatetime, BaseModel, Field

from tradingagents import __version__
from tradingagents.backup.databases import check_database
from tradingagents.backup.layout import DATABASE_VERSIONS, is_member_name
from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.domain.run import RUN_FORMAT
from tradingagents.domain.text import quote_input
from tradingagents.infrastructure.storage import (
    CorruptDatabaseError,
    check_format_version,
    translate_storage_errors,
    write_atomically,
)

FORMAT_VERSION = 1

_FORMAT_NAME = "tradingagents-backup"
_MANIFEST_NAME = "manifest.json"
_MAX_MANIFEST_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**20
# Real data compresses about 5 to 1. Small archives are exempt, since a nearly empty database is mostly zeros.
_MAX_COMPRESSION_RATIO = 100
_RATIO_EXEMPT_BYTES = 64 * 2**20
# What zipfile, json and pydantic raise for malformed input.
_PARSE_ERRORS = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class Member(BaseModel, frozen=True):
    """A file in the archive: its size in bytes, SHA-256 in hexadecimal, and modification time in nanoseconds."""

    size: int = Field(ge=0)
    sha256: str
    mtime_ns: int = Field(gt=-(2**63), lt=2**63)


class Manifest(BaseModel, frozen=True):
    """The content of `manifest.json`. `members` is keyed by member name."""

    format: str = _FORMAT_NAME
    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    product_version: str = __version__
    created_at: AwareDatetime
    members: dict[str, Member] = Field(min_length=1)


def write_archive(path: Path, sources: Mapping[str, Path]) -> Manifest:
    """Atomically write `sources`, keyed by member name, to the archive `path`, and return its manifest.

    Raises:
        StorageError: A source cannot be read, or `path` cannot be written.
    """
    members = {}
    with (
        write_atomically(path) as temporary_path,
        ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, source in sources.items():
            with translate_storage_errors(source, "read"):
                reader = source.open("rb")
            with reader, archive.open(name, "w", force_zip64=True) as writer:
                sha256 = _copy_and_hash(reader, writer)
                mtime_ns = os.fstat(reader.fileno()).st_mtime_ns
                members[name] = Member(size=reader.tell(), sha256=sha256, mtime_ns=mtime_ns)
        manifest = Manifest(created_at=datetime.now(UTC), members=members)
        archive.writestr(_MANIFEST_NAME, manifest.model_dump_json(indent=1))
    return manifest


def is_backup(path: Path) -> bool:
    """Return whether `path` is a ZIP archive with a backup's manifest. Its members are not checked."""
    try:
        with ZipFile(path) as archive:
            _read_manifest_json(archive)
    except _PARSE_ERRORS:
        return False
    return True


def extract_archive(path: Path, output_directory: Path) -> tuple[Manifest, dict[str, Path]]:
    """Check the whole archive `path` while extracting it into `output_directory`.

    Returns:
        The manifest, and the extracted path of each member by name.

    Raises:
        InputError: The archive is missing, damaged, too large, from a newer version, or not a backup.
        StorageError: `output_directory` cannot be written.
    """
    if not path.is_file():
        raise InputError(f"There is no backup file at {path}.")
    with translate_storage_errors(path, "read"):
        file = path.open("rb")
    try:
        with file, ZipFile(file) as archive:
            fields = _read_manifest_json(archive)
            check_format_version(path, fields["format_version"], FORMAT_VERSION)
            manifest = Manifest.model_validate(fields)
            _check_listing(path, archive, manifest)
            _check_total_size(path, manifest, output_directory)
            # Numbered, so that no name from the archive becomes a path here.
            extracted = {name: output_directory / str(index) for index, name in enumerate(manifest.members)}
            for name, member in manifest.members.items():
                with (
                    archive.open(name) as reader,
                    translate_storage_errors(output_directory),
                    extracted[name].open("wb") as writer,
                ):
                    if _copy_and_hash(reader, writer) != member.sha256:
                        raise _build_error(path, f"the checksum of {quote_input(name, 100)} does not match")
    except TradingAgentsError:
        raise
    except _PARSE_ERRORS as error:
        raise _build_error(path, "it is damaged, truncated or not a TradingAgents backup") from error
    for name, extracted_path in extracted.items():
        _check_content(path, name, extracted_path)
    return manifest, extracted


def _build_error(path: Path, reason: str) -> InputError:
    return InputError(f"Cannot restore {path}: {reason}. Nothing was changed.")


def _copy_and_hash(reader: IO[bytes], writer: IO[bytes]) -> str:
    checksum = hashlib.sha256()
    while chunk := reader.read(_CHUNK_BYTES):
        checksum.update(chunk)
        writer.write(chunk)
    return checksum.hexdigest()


def _read_manifest_json(archive: ZipFile) -> dict[str, Any]:
    # zipfile bounds the output of one read only for these two methods.
    if any(info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for info in archive.infolist()):
        raise ValueError("unsupported compression method")
    with archive.open(_MANIFEST_NAME) as reader:
        fields = json.loads(reader.read(_MAX_MANIFEST_BYTES))
    match fields:
        case {"format": format_name, "format_version": int()} if format_name == _FORMAT_NAME:
            return dict(fields)
    raise ValueError(f"the manifest's format is not {_FORMAT_NAME}")


def _check_listing(path: Path, archive: ZipFile, manifest: Manifest) -> None:
    for name in manifest.members:
        if not is_member_name(name):
            raise _build_error(path, f"{quote_input(name, 100)} is not a path that a backup may hold")
    sizes = [(info.filename, info.file_size) for info in archive.infolist() if info.filename != _MANIFEST_NAME]
    if sorted(sizes) != sorted((name, member.size) for name, member in manifest.members.items()):
        raise _build_error(path, "its members do not match its manifest")


def _check_total_size(path: Path, manifest: Manifest, output_directory: Path) -> None:
    total_bytes = sum(member.size for member in manifest.members.values())
    if total_bytes > max(_RATIO_EXEMPT_BYTES, _MAX_COMPRESSION_RATIO * path.stat().st_size):
        raise _build_error(path, f"it expands to {total_bytes:,} bytes, over {_MAX_COMPRESSION_RATIO} times its size")
    if total_bytes > shutil.disk_usage(output_directory).free:
        raise _build_error(
            path, f"checking it needs {total_bytes:,} free bytes in {output_directory.parent}; TMPDIR selects another"
        )


def _check_content(path: Path, name: str, extracted_path: Path) -> None:
    description = f"{quote_input(name, 100)} in {path}"
    if name in DATABASE_VERSIONS:
        try:
            check_format_version(description, check_database(extracted_path), DATABASE_VERSIONS[name])
        except CorruptDatabaseError as error:
            raise _build_error(path, f"{name} is not an intact database") from error
    elif name.endswith("/run.json"):
        version = RUN_FORMAT
        # A record that was already unreadable when it was backed up must not block the rest.
        with suppress(ValueError, KeyError, TypeError, OverflowError, RecursionError):
            version = int(json.loads(extracted_path.read_bytes())["format_version"])
        check_format_version(description, version, RUN_FORMAT)
