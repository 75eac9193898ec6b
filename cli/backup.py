"""`backup` and `restore`: save the stores to one file, and restore them from it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cli import options
from cli.output import create_replacement_prompt, is_terminal, on_interrupt, print_json, print_stdout
from tradingagents.domain.errors import InputError

if TYPE_CHECKING:
    from tradingagents.backup import BackupResult, RestoreResult


def create_backup(
    file: Annotated[Path, Argument(metavar="FILE", help="The ZIP file to write. An earlier backup is replaced.")],
    force: Annotated[bool, Option("--force", help="Replace FILE even if it is not a backup.")] = False,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Save the account, memory and runs to one file, without keys.

    It also holds paid replies, vendors' data and trained weights. Other commands may run meanwhile.

    \b
    Example:
      tradingagents backup desk.zip
    """
    from tradingagents.services.backup import back_up_stores

    with options.open_application(memory_dir=memory_dir) as application, on_interrupt("No file was changed."):
        result = back_up_stores(application, file, create_replacement_prompt(force))
    if as_json:
        print_json(result.to_json())
    else:
        print_stdout(f"Wrote {result.path} ({result.size / 1e6:,.1f} MB): {_describe_members(result)}.")


def restore_backup(
    file: Annotated[Path, Argument(metavar="FILE", help="A file that `backup` wrote.")],
    assume_yes: Annotated[bool, Option("--yes", "-y", help="Replace existing data without asking.")] = False,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Check a backup, then restore it. Asks before replacing data.

    Whatever it replaces is first saved below `backups` in the home.

    \b
    Example:
      tradingagents restore desk.zip
    """
    from tradingagents.services.backup import restore_stores

    can_prompt = not as_json and sys.stdin and sys.stdin.isatty() and is_terminal()
    confirm_overwrite = (lambda _paths: True) if assume_yes else _ask_to_overwrite if can_prompt else None
    with (
        options.open_application(memory_dir=memory_dir) as application,
        on_interrupt("Nothing is lost: run the restore again to complete it."),
    ):
        result = restore_stores(application, file, confirm_overwrite)
    if as_json:
        print_json(result.to_json())
        return
    print_stdout(
        f"Restored the backup of {result.created_at.astimezone():%Y-%m-%d %H:%M %Z}: {_describe_members(result)}."
    )
    if result.undo_path:
        print_stdout(f"The replaced data is in {result.undo_path}. Restore that file to get it back.")
    for path in result.damaged:
        print_stdout(f"The remains of a damaged database are in {path}.")


def _ask_to_overwrite(paths: Sequence[Path]) -> bool:
    from cli.questions import ask_text
    from tradingagents.backup.restore import describe_paths

    print_stdout(f"This replaces {describe_paths(paths)}. A backup of them is kept.")
    if ask_text("Replace them? (yes or no)", str.lower, default="no") not in ("y", "yes"):
        raise InputError("The restore was declined. Nothing was changed.")
    return True


def _describe_members(result: BackupResult | RestoreResult) -> str:
    file_count = len(result.files)
    noun = "files" if file_count > 1 else "file"
    files = [f"{file_count:,} {noun} of results, prices or weights"] if file_count else []
    return ", ".join([*(Path(name).name for name in result.databases), *files])
