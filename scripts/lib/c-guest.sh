# A C compiler for WASI.

. "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

builds_for_wasi() {
  "${WASI_SDK_PATH:+$WASI_SDK_PATH/bin/}clang" --target=wasm32-wasi -x c -o "$cache/trial.wasm" - \
    <<<'int main(void) { return 0; }' 2>/dev/null
}

need_c_guest() {
  builds_for_wasi && return
  say "Installing clang and wasi-libc."
  apt_install clang lld wasi-libc &&
    apt_install "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev-wasm32" &&
    builds_for_wasi && return
  die "could not install a C compiler for WASI. Unpack wasi-sdk and name it in WASI_SDK_PATH."
}
