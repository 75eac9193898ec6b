"""Owner-only files and directories, independent of the umask."""

import stat
from contextlib import suppress
from pathlib import Path

PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700
GROUP_AND_OTHER_BITS = stat.S_IRWXG | stat.S_IRWXO


def create_private_directory(path: Path) -> None:
    """Create `path` and its missing parents with mode 0700. An existing directory keeps its mode."""
    if path.is_dir():
        return
    create_private_directory(path.parent)
    path.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
    _set_mode(path, PRIVATE_DIRECTORY_MODE)


def create_private_file(path: Path) -> None:
    """Create an empty file at `path` with mode 0600. An existing file is not changed."""
    with suppress(FileExistsError):
        path.touch(PRIVATE_FILE_MODE, exist_ok=False)
        _set_mode(path, PRIVATE_FILE_MODE)


def restrict_to_owner(path: Path) -> None:
    """Remove the group and other permissions of `path`, unless it is missing or a symbolic link."""
    with suppress(FileNotFoundError, NotADirectoryError):
        mode = path.lstat().st_mode
        if mode & GROUP_AND_OTHER_BITS and not stat.S_ISLNK(mode):
            _set_mode(path, stat.S_IMODE(mode) & ~GROUP_AND_OTHER_BITS)


def _set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # another user's file, or a file system without modes, such as FAT
        path.chmod(mode)
