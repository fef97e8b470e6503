# The toolchain that builds cas.

. "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

guest_target=wasm32-wasip2

# Cargo runs in the repository, which need not be where a relative path was meant.
[[ ${CARGO_TARGET_DIR:-/} == /* || $CARGO_TARGET_DIR == [A-Za-z]:* ]] ||
  export CARGO_TARGET_DIR=$PWD/$CARGO_TARGET_DIR

need_c_compiler() {
  # On macOS, cc exists even when the compiler behind it does not.
  cc --version >/dev/null 2>&1 && return
  confirm "Building cas needs a C compiler. Install one?" ||
    die "no C compiler. Install one, or pass --yes."
  if have xcode-select; then
    xcode-select --install || true
    die "finish installing the Command Line Tools, then run this again."
  elif have dnf; then
    as_root dnf install -y gcc >&2 || true
  elif have pacman; then
    as_root pacman -S --needed --noconfirm gcc >&2 || true
  else
    apt_install gcc libc6-dev || true
  fi
  have cc || die "could not install a C compiler. Install gcc or clang and run this again."
}

# rust_ready VERSION. Looking must not set off rustup's own download, which does not ask.
rust_ready() (
  export RUSTUP_AUTO_INSTALL=0
  have cargo && [[ $(rustc --version 2>/dev/null) == "rustc $1"* ]] &&
    [[ -d $(rustc --print target-libdir --target "$guest_target") ]]
)

install_rustup() {
  need curl curl curl curl
  download https://sh.rustup.rs "$cache/rustup-init.sh" || die "could not download rustup."
  sh "$cache/rustup-init.sh" -y --no-modify-path --default-toolchain none >&2
}

# Call from the repository's root, where rust-toolchain.toml applies.
need_rust() {
  local version
  version=$(sed -n 's/^channel *= *"\(.*\)"/\1/p' rust-toolchain.toml)
  need_c_compiler
  rust_ready "$version" && return

  have rustup || PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  rust_ready "$version" && return

  if ! have rustup || [[ $(RUSTUP_AUTO_INSTALL=0 rustup toolchain list) != *"$version"* ]]; then
    confirm "Building cas needs Rust $version. Install it with rustup, in ${RUSTUP_HOME:-~/.rustup}?" ||
      die "Rust $version is missing. Install it from https://rustup.rs, or pass --yes."
    have rustup || install_rustup
    rustup toolchain install "$version" --profile minimal --no-self-update >&2
  fi
  rustup target add --toolchain "$version" "$guest_target" >&2
  # A distribution's Rust may be ahead of rustup's on PATH.
  rust_ready "$version" || PATH=$(dirname "$(rustup which --toolchain "$version" cargo)"):$PATH
}
