#!/bin/sh
# Comes first on a command's PATH in a project that has secret files. secrets.rs explains why.

own=${0%/*}
PATH=${PATH%%"$own":*}${PATH#*"$own":}
state=${own%/*}/.git-secrets

quiet_git() { git -c core.hooksPath=/dev/null -c core.fsmonitor=false --literal-pathspecs "$@"; }

# Each line of the list is "H MODE OBJECT STAGE", a tab and a path. What the user has marked is left out.
mark() {
  [ -s "$1/paths" ] || return 0
  tracked=$(xargs -0 git -c core.fsmonitor=false --literal-pathspecs ls-files -v -s -- <"$1/paths" |
    grep -a '^[Hh] ') || return 0
  printf '%s\n' "$tracked" >>"$list" &&
    printf '%s\n' "$tracked" | cut -f 2 | quiet_git update-index --skip-worktree --stdin
}

# An entry is known by its path, or after a move by its object and its file name.
unmark() {
  [ -e "$list" ] || return 0
  entries=$(quiet_git ls-files -v -s) || return
  printf '%s\n' "$entries" | LC_ALL=C awk -F '\t' '
    { split($1, field, " "); name = $2; sub(/.*\//, "", name); gsub(/"/, "", name) }
    NR == FNR { paths[$2]; files[field[3], name]; next }
    /^[Ss] / && ($2 in paths || (field[3], name) in files) { print $2 }
  ' "$list" - | quiet_git update-index --no-skip-worktree --stdin && rm "$list"
}

in_each_checkout() (
  unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
  for each in "$state"/*; do
    cd "$each/top" && list=$(git rev-parse --git-path cas-secrets) && "$1" "$each"
  done
) </dev/null >/dev/null 2>&1

if [ "${1-}" = --unmark-secrets ]; then
  in_each_checkout unmark
  exit
elif [ ! -e "$state/.marked" ]; then
  # The calls of a pipeline come at once, and one of them does the work.
  (flock 9 && [ ! -e "$state/.marked" ] && in_each_checkout mark; : >"$state/.marked") 9>"$state/.lock"
fi
exec git "$@"
