"""Two simulations of a nearly full disk."""

import os
import shutil
import subprocess
from contextlib import contextmanager


class TmpfsDisk:
    """A real file system mounted at `directory`, which a filler file makes nearly full."""

    name = "tmpfs"

    def __init__(self, directory):
        self.directory = directory

    @contextmanager
    def limit_free_space(self, free_bytes):
        """Leave `free_bytes` free during the block. Yields the keyword arguments for `Harness.start_command`."""
        filler_path = self.directory / "filler"
        with filler_path.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.directory).free - free_bytes)
        yield {}
        filler_path.unlink()


class FileSizeLimit:
    """A resource limit for commands in `directory`. It needs no privileges, but limits each file and not the total."""

    name = "RLIMIT_FSIZE"

    def __init__(self, directory):
        self.directory = directory

    @contextmanager
    def limit_free_space(self, free_bytes):
        """Yield the keyword arguments for `Harness.start_command` that limit each file to `free_bytes`."""
        yield {"max_file_bytes": max(free_bytes, 4096)}  # the limit also applies to the stderr log


@contextmanager
def create_disk(directory, may_mount):
    """Yield a TmpfsDisk at `directory` if `may_mount` is true and the mount succeeds, and otherwise a FileSizeLimit."""
    directory.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", directory]
    if not (may_mount and shutil.which("mount") and subprocess.run(command, capture_output=True).returncode == 0):
        yield FileSizeLimit(directory)
        return
    try:
        yield TmpfsDisk(directory)
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)
