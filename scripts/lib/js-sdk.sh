# The npm packages of the JavaScript template, and the linters of the JavaScript, Go and C ones.
# shellcheck shell=bash disable=SC2154 # The calling script sets $root and $cache.

. "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

# typescript-eslint does not accept TypeScript 7, which the template has.
js_linters=(eslint@10.17.0 @eslint/js@10.0.1 typescript-eslint@8.79.0 typescript@6.0.3)

need_npm() {
  need node nodejs node nodejs
  need npm npm node nodejs
}

# npm_install DIRECTORY [ARGUMENT...]
npm_install() {
  (cd "$1" && npm install --prefix . --no-save --include=dev --ignore-scripts --no-audit --no-fund \
    --loglevel=error "${@:2}") >&2
}

# Exports npm_config_cache, npm_config_registry and npm_config_offline. With them and PATH, the
# template builds with no network and an empty HOME.
need_js_sdk() {
  local scratch status=0
  need_npm
  # The cache is keyed by URL, and the setting may be in a file that the tests will not see.
  npm_config_registry=$(npm config get registry) || die "npm does not tell its registry."
  export npm_config_registry npm_config_cache=$cache/npm npm_config_offline=true

  scratch=$(mktemp -d)
  cp "$root/sdk/templates/js/package.json" "$scratch"
  if ! js_sdk_is_cached "$scratch" 2>/dev/null; then
    say "Downloading the npm packages of the JavaScript template."
    rm -rf "$scratch/node_modules"
    npm_install "$scratch" --offline=false && js_sdk_is_cached "$scratch" || status=$?
  fi
  rm -rf "$scratch"
  ((status == 0)) || die "could not download the npm packages of the JavaScript template."
}

# js_sdk_is_cached DIRECTORY. Each tool's native half is an optional package, whose absence npm
# passes over in silence, so each tool is tried.
js_sdk_is_cached() (
  rm -rf "$1/node_modules" && npm_install "$1" >/dev/null && cd "$1" &&
    node -e 'require("componentize-qjs"); require("esbuild").transformSync("")' &&
    node_modules/.bin/tsc --version >/dev/null
)

# lint_js CAS
lint_js() (
  local cas tools=$cache/eslint scratch
  cas=$(command -v "$1") || die "there is no $1."
  [[ $cas == /* ]] || cas=$PWD/$cas
  need_js_sdk
  if [[ $(cat "$tools/installed" 2>/dev/null) != "${js_linters[*]}" ]]; then
    rm -rf "$tools"
    mkdir -p "$tools"
    npm_install "$tools" --offline=false "${js_linters[@]}" || die "could not install eslint."
    echo "${js_linters[*]}" >"$tools/installed"
  fi
  # A configuration finds its imports from where it lies.
  cp "$root/eslint.config.mjs" "$tools" && cd "$root" &&
    "$tools/node_modules/.bin/eslint" --config "$tools/eslint.config.mjs" --max-warnings 0 . || exit

  scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" && CAS_HOME=$scratch/home "$cas" plugin new probe --lang js >/dev/null &&
    npm_install probe && cd probe &&
    node_modules/.bin/tsc --noEmit --project vendor/sdk/js &&
    node_modules/.bin/tsc --noEmit
)

lint_go() (
  local unformatted
  cd "$root/sdk/templates/go" && unformatted=$(gofmt -l .) || exit
  [[ -z $unformatted ]] || die "gofmt would change $unformatted in sdk/templates/go."
  GOOS=wasip1 GOARCH=wasm GOWORK=off go vet ./...
)

lint_c() {
  local clang=(clang --target=wasm32-wasi)
  [[ -z ${WASI_SDK_PATH:-} ]] || clang=("$WASI_SDK_PATH/bin/clang")
  "${clang[@]}" -std=c11 -Wall -Wextra -Wpedantic -Wconversion -Werror -fsyntax-only \
    "$root"/sdk/templates/c/src/*.c
}
