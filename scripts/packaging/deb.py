"""deb.py PREFIX PACKAGE VERSION TARGET SECONDS: packs a staged PREFIX as a Debian package for /usr.

It also writes SHA256SUMS beside PACKAGE. The same files give the same package: sorted, owned by
root, with fixed modes and the time SECONDS. It needs none of Debian's tools.
"""

import gzip
import hashlib
import io
import sys
import tarfile
from pathlib import Path, PurePosixPath

from archive import checksums, files

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
DOC = "usr/share/doc/cas"
COPYRIGHT = b"""Copyright (c) The cas authors

You may use cas under the MIT licence below, or under the Apache License 2.0, which is in
/usr/share/common-licenses/Apache-2.0. THIRD-PARTY in this directory covers the code of others.

"""

# Maps a path to its mode and contents.
Tree = dict[str, tuple[int, bytes]]


def compressed(contents: bytes) -> bytes:
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as file:
        file.write(contents)
    return packed.getvalue()


def data(prefix: Path) -> Tree:
    """The files of PREFIX, where and how Debian wants them, and the AppArmor profile."""
    tree: Tree = {}
    for name, mode, contents in files(prefix):
        path = "usr/" + name.partition("/")[2].replace("/site-functions/", "/vendor-completions/")
        if path.startswith("usr/share/man/"):
            path, contents = f"{path}.gz", compressed(contents)
        tree[path] = mode, contents
    if "usr/bin/cas" not in tree:
        sys.exit(f"{prefix} has no bin/cas. Give a folder that is laid out like an archive.")
    if changelog := tree.get(f"{DOC}/CHANGELOG.md"):
        tree[f"{DOC}/changelog.gz"] = 0o644, compressed(changelog[1])
    tree[f"{DOC}/copyright"] = 0o644, COPYRIGHT + (PACKAGING.parent / "LICENSE-MIT").read_bytes()
    # Not in /etc/apparmor.d, where an older parser would fail on it. postinst links to it.
    tree["usr/share/cas/apparmor/cas"] = 0o644, (PACKAGING / "apparmor/cas").read_bytes()
    return tree


def control(tree: Tree, version: str, architecture: str) -> Tree:
    fields = (PACKAGING / "deb/control").read_text(encoding="utf-8")
    kib = sum(len(contents) // 1024 + 1 for _, contents in tree.values())
    # A tilde sorts a pre-release before its release.
    fields = fields.format(version=version.replace("-", "~"), architecture=architecture, kib=kib)
    sums = "".join(
        f"{hashlib.md5(contents, usedforsecurity=False).hexdigest()}  {path}\n"
        for path, (_, contents) in sorted(tree.items())
    )
    modes = {"postinst": 0o755, "prerm": 0o755, "triggers": 0o644}
    copied = {name: (mode, (PACKAGING / "deb" / name).read_bytes()) for name, mode in modes.items()}
    return {"control": (0o644, fields.encode()), "md5sums": (0o644, sums.encode()), **copied}


def tar_gz(tree: Tree, seconds: int) -> bytes:
    """Packs TREE with an entry for each folder, because dpkg creates none by itself."""
    folders = {str(folder) for path in tree for folder in PurePosixPath(path).parents}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in sorted(folders | tree.keys()):
            entry = tarfile.TarInfo("." if path == "." else f"./{path}")
            entry.mode, contents = tree.get(path, (0o755, b""))
            entry.type = tarfile.DIRTYPE if path in folders else tarfile.REGTYPE
            entry.mtime, entry.size = seconds, len(contents)
            entry.uname = entry.gname = "root"
            archive.addfile(entry, io.BytesIO(contents))
    return compressed(packed.getvalue())


def ar(members: dict[str, bytes], seconds: int) -> bytes:
    packed = b"!<arch>\n"
    for name, contents in members.items():
        header = f"{name:<16}{seconds:<12}{0:<6}{0:<6}{100644:<8}{len(contents):<10}`\n"
        packed += header.encode() + contents + b"\n" * (len(contents) % 2)
    return packed


def main(prefix: Path, package: Path, version: str, target: str, seconds: int) -> None:
    architecture = ARCHITECTURES.get(target.partition("-")[0])
    if architecture is None:
        sys.exit(f"{target} has no Debian architecture. Add it to ARCHITECTURES in {__file__}.")
    tree = data(prefix)
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": tar_gz(control(tree, version, architecture), seconds),
        "data.tar.gz": tar_gz(tree, seconds),
    }
    package.parent.mkdir(exist_ok=True)
    package.write_bytes(ar(members, seconds))
    package.with_name("SHA256SUMS").write_bytes(checksums(package.parent))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3], sys.argv[4], int(sys.argv[5]))
