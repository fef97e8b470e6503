#!/bin/sh
set -eu

if [ -n "${WASI_SDK_PATH:-}" ]; then
  # Its clang knows the target, whose name differs between releases.
  set -- "$WASI_SDK_PATH/bin/clang"
else
  set -- clang --target=wasm32-wasi
fi

mkdir -p build
# Nothing guards the stack of a module, and the default is only 64 KiB. Put first in memory, it
# traps when it overflows.
exec "$@" -std=c11 -O2 -Wall -Wextra -Wl,--strip-all,--stack-first,-z,stack-size=1048576 \
  -o build/plugin.wasm src/*.c
