"""notices.py TARGET FOLDER: writes to FOLDER the notices of all that TARGET's binary holds."""

import gzip
import io
import json
import re
import shutil
import subprocess
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GUEST_TARGET = "wasm32-wasip2"
NOTICE_NAME = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
SOURCE_SUFFIXES = {".c", ".h", ".rs"}
# Their texts come with the Rust toolchain, and stand in where a work ships none.
STANDARD_TEXTS = ["Apache-2.0", "BSD-2-Clause", "ISC", "LLVM-exception", "MIT"]
# The introduction says where to get the MPL, which is all that it asks.
NEED_NO_FILE = {*STANDARD_TEXTS, "MPL-2.0"}

INTRODUCTION = """\
cas is under MIT OR Apache-2.0. Its binary for {target} also holds the works below.
The notices of Rust's standard library are in THIRD-PARTY-rust.html.

Each crate is used unchanged, and its source is at https://crates.io/crates/NAME/VERSION.
That includes those under the Mozilla Public License, https://mozilla.org/MPL/2.0/.
Where a work names a licence and ships no text of it, the standard text at the end applies."""


@dataclass(frozen=True, order=True)
class Crate:
    name: str
    version: str
    licence: str
    origin: str  # its authors and repository, as far as it names them
    folder: Path


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def linked_crates(packages: str, target: str) -> Iterator[Crate]:
    """The dependencies that end up in `packages`, and not those that only build them."""
    tree = output(
        *("cargo", "tree", "--locked", "--package", packages, "--target", target),
        *("--edges", "normal,no-proc-macro", "--prefix", "none", "--color", "never"),
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = output(
        "cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", target
    )
    for package in json.loads(metadata)["packages"]:
        name, version = package["name"], package["version"]
        if package["source"] and (name, f"v{version}") in linked:
            origin = ", ".join(filter(None, [*package["authors"], package["repository"]]))
            folder = Path(package["manifest_path"]).parent
            yield Crate(name, version, package["license"] or "unnamed", origin, folder)


def notice_texts(crate: Crate) -> Iterator[str]:
    """Its own, and those of the code that it vendors."""
    for path in sorted(crate.folder.rglob("*")):
        named = NOTICE_NAME.match(path.name) or path.parent.name == "LICENSES"
        if named and path.is_file() and path.suffix not in SOURCE_SUFFIXES:
            yield path.read_text("utf-8", errors="replace")


def heading(title: str, rule: str = "=") -> str:
    return f"{rule * 80}\n{title}\n{rule * 80}"


def grouped(notices: list[tuple[str, str]]) -> Iterator[str]:
    """Each text once, under the names of all the works that ship it."""
    groups: dict[str, tuple[str, set[str]]] = {}
    for work, text in notices:
        groups.setdefault(" ".join(text.split()), (text, set()))[1].add(work)
    for text, works in groups.values():
        yield heading("\n".join(sorted(works)), "-")
        yield text.strip("\r\n")


def crate_notices(crates: list[Crate]) -> Iterator[str]:
    notices = []
    for crate in crates:
        work = f"{crate.name} {crate.version} ({crate.licence})"
        texts = list(notice_texts(crate))
        if not texts:
            if set(re.findall(r"[\w.+-]+", crate.licence)) - {"AND", "OR", "WITH"} - NEED_NO_FILE:
                sys.exit(f"error: {work} ships no licence text, and {__file__} has none for it.")
            texts = [f"No licence file is shipped. {crate.origin}".strip()]
        notices += [(work, text) for text in texts]
    return grouped(notices)


def syntax_notices(crates: list[Crate]) -> Iterator[str]:
    """two-face has them as zlib around bincode: two lists of a kind, a text and a path."""
    (folder,) = (crate.folder for crate in crates if crate.name == "two-face")
    packed = folder / "generated/acknowledgements_full.bin"
    data = io.BytesIO(zlib.decompress(packed.read_bytes()))

    def number(size: int) -> int:
        return int.from_bytes(data.read(size), "little")

    notices = []
    for _list in ("syntaxes", "themes"):
        for _entry in range(number(8)):
            _kind, text, path = number(4), data.read(number(8)), data.read(number(8))
            notices.append((path.decode(), text.decode()))
    if not notices or data.read():
        sys.exit(f"error: the format of {packed} has changed, and {__file__} must follow.")
    return grouped(notices)


def sections(target: str, rust_docs: Path) -> Iterator[str]:
    crates = sorted({*linked_crates("cas", target), *linked_crates("cas-plugin-*", GUEST_TARGET)})
    yield INTRODUCTION.format(target=target)
    yield heading("Rust crates, in cas and its bundled plugins")
    yield from crate_notices(crates)
    yield heading("Syntax definitions and colour themes, collected by bat and two-face")
    yield from syntax_notices(crates)
    yield heading("The browser client")
    yield gzip.decompress((ROOT / "web/dist/licences.txt.gz").read_bytes()).decode().strip()
    yield heading("Other code and data")
    yield Path(__file__).with_name("other-notices.txt").read_text("utf-8").strip()
    yield heading("Standard texts")
    yield from grouped(
        [(name, (rust_docs / f"licenses/{name}.txt").read_text("utf-8")) for name in STANDARD_TEXTS]
    )


def main(target: str, folder: Path) -> None:
    rust_docs = Path(output("rustc", "--print", "sysroot").strip(), "share/doc/rust")
    library = rust_docs / "COPYRIGHT-library.html"
    if not library.is_file():
        sys.exit(f"error: there is no {library}. Make releases with a toolchain from rustup.")
    shutil.copyfile(library, folder / "THIRD-PARTY-rust.html")
    text = "\n\n".join(sections(target, rust_docs)).replace("\r\n", "\n")
    (folder / "THIRD-PARTY.txt").write_bytes(f"{text}\n".encode())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
