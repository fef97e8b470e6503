# The browser client's packages, which include the driver that its tests use.
# shellcheck shell=bash disable=SC2154 # The calling script sets $root.

. "$(dirname "${BASH_SOURCE[0]}")/js-sdk.sh"

need_web() {
  local installed=$root/web/node_modules/installed-from.json
  ! cmp -s "$root/web/package-lock.json" "$installed" || return 0
  say "Downloading the browser client's packages."
  need_npm
  (cd "$root/web" && npm ci --offline=false --include=dev --ignore-scripts --no-audit --no-fund \
    --loglevel=error >&2) || die "could not download the browser client's packages."
  cp "$root/web/package-lock.json" "$installed"
}

need_chromium() {
  have chromium || { apt_install chromium fonts-dejavu-core && have chromium; } ||
    die "could not install chromium. Put it on PATH and run this again."
}

# Debian calls it firefox-esr, and the tests take either name.
need_firefox() {
  have firefox-esr || installed firefox || { apt_install firefox-esr && have firefox-esr; } ||
    need firefox - - firefox
}

# Its format, its types, and whether web/dist is what its sources give.
lint_web() {
  need_web
  (cd "$root/web" && npm run --silent check)
}
