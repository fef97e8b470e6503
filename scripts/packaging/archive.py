"""archive.py FOLDER ARCHIVE SECONDS: packs FOLDER, and writes SHA256SUMS beside ARCHIVE.

The same files give the same archive: sorted, owned by 0, with fixed modes and the time SECONDS.
The tar of macOS has no options for that, and Git Bash has no zip.
"""

import gzip
import hashlib
import io
import stat
import sys
import tarfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path


def files(folder: Path) -> Iterator[tuple[str, int, bytes]]:
    """Each file's name, mode and contents.

    Folders get no entry, so unpacking over a prefix leaves the modes and owners of its own alone.
    """
    paths = {path.relative_to(folder.parent).as_posix(): path for path in folder.rglob("*")}
    for name, path in sorted(paths.items()):
        if path.is_file():
            yield name, 0o755 if path.parent == folder / "bin" else 0o644, path.read_bytes()


def tar_gz(folder: Path, seconds: int) -> bytes:
    packed = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=packed, mode="wb", mtime=seconds) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for name, mode, contents in files(folder):
            entry = tarfile.TarInfo(name)
            entry.mode, entry.mtime, entry.size = mode, seconds, len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return packed.getvalue()


def zip_file(folder: Path, seconds: int) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, mode, contents in files(folder):
            entry = zipfile.ZipInfo(name, time.gmtime(seconds)[:6])
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED, 9)
    return packed.getvalue()


def checksums(directory: Path) -> bytes:
    patterns = ["cas-*.tar.gz", "cas-*.zip", "cas-*.deb"]
    archives = sorted(path for pattern in patterns for path in directory.glob(pattern))
    lines = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in archives)
    return "".join(lines).encode()


def main(folder: Path, archive: Path, seconds: int) -> None:
    pack = zip_file if archive.suffix == ".zip" else tar_gz
    archive.parent.mkdir(exist_ok=True)
    archive.write_bytes(pack(folder, seconds))
    archive.with_name("SHA256SUMS").write_bytes(checksums(archive.parent))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
