#!/bin/sh
# Comes first on a command's PATH where Git needs help with the sandbox. wrapper.rs explains why.

own=${0%/*}
PATH=${PATH%%"$own":*}${PATH#*"$own":}
state=${own%/*}/.git-wrapper

quiet_git() { git -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }

# Each line is a tag, a mode, an object and a stage, then a tab and a path. The tag S means marked.
hidden_entries() {
  [ ! -s "$1/hidden" ] ||
    xargs -0 git -c core.fsmonitor=false --literal-pathspecs ls-files -v -s -- <"$1/hidden"
}

# The list keeps the entries as they were, so that the user's own marks stay.
mark() {
  entries=$(hidden_entries "$1") && tracked=$(printf '%s\n' "$entries" | grep -a '^[Hh] ') || return 0
  [ ! -e "$list" ] || entries=$tracked
  printf '%s\n' "$entries" >>"$list" &&
    printf '%s\n' "$tracked" | cut -f 2 | quiet_git update-index --skip-worktree --stdin
}

# An entry is known by its path, or after `git mv` by its object and its file name. This prints the
# files that were moved without Git, which still has them in their old place.
unmark() {
  [ -e "$list" ] && entries=$(quiet_git ls-files -v -s) || return 0
  { hidden_entries "$1" | sed 's/^/+/' && printf '%s\n' "$entries"; } | LC_ALL=C awk -F '\t' '
    { split($1, field, " "); name = $2; sub(/.*\//, "", name); gsub(/"/, "", name) }
    NR == FNR && /^[Hh] / { ours[$2]; files[field[3], name] }
    NR == FNR { listed[$2]; next }
    /^[Ss] / && $2 in ours { print $2 }
    /^\+[Ss] / && !($2 in listed) && (field[3], name) in files { print $2 }
  ' "$list" - | quiet_git update-index --no-skip-worktree --stdin || return
  quiet_git ls-files --deleted | grep -aFx -e "$(grep -a '^[Hh] ' "$list" | cut -f 2)"
  rm "$list"
}

in_each_checkout() (
  unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
  for each in "$state"/*; do
    cd "$each/top" && list=$(git rev-parse --git-path cas-secrets) && "$1" "$each"
  done
) </dev/null 2>/dev/null

# Prints the arguments of `git diff` for what a call would change among the files, if that is plain.
changes_of() {
  verb=$1 && shift
  case "$verb $* " in
    *" -- "* | *" --abort "* | *" --continue "* | *" --skip "*) return ;;
    "stash  " | "stash push "* | "stash save "* | "stash -"*) echo HEAD && return ;;
    "reset "*--hard*) echo HEAD ;;
    "reset "*--keep* | "reset "*--merge* | "checkout "* | "switch "*) ;;
    "merge "* | "rebase "* | "cherry-pick "* | "revert "*) ;;
    *) return ;;
  esac
  for word; do
    case $word in -) word='@{-1}' ;; -*) continue ;; esac
    commit=$(git rev-parse -q --verify "$word^{commit}" ||
      { [ "${1#-}" = "$1" ] && git rev-parse -q --verify "origin/$word^{commit}"; }) || continue
    case $verb in
      merge | rebase) echo "HEAD...$commit" ;;
      cherry-pick | revert) echo "$commit^!" ;;
      *) echo "HEAD..$commit" ;;
    esac
  done
}

# Git goes on past a file that it cannot write, and would leave the checkout between two commits.
read_only_changes() {
  [ -d "$state/0" ] && ranges=$(changes_of "$@") && [ -n "$ranges" ] || return 0
  [ "$(git rev-parse --show-toplevel)" = "$(cd -P "$state/0/top" && pwd)" ] || return 0
  for range in $ranges; do
    for paths in "$state/0"/read-only-*; do
      [ ! -s "$paths" ] || xargs -0 git diff --name-only --no-relative "$range" -- <"$paths"
    done
  done | sort -u | head -n 5
} </dev/null 2>/dev/null

# Makes a copy of Git's folder of programs, in which remote.sh takes the place of the HTTP helper.
make_relayed_programs() {
  [ ! -e "$state/.programs/real" ] || return 0
  real=$(git --exec-path) && mkdir -p "$state/.programs" && ln -sf "$real"/* "$state/.programs" || return
  for name in git-remote-http git-remote-https; do
    ln -sf "$state/.remote" "$state/.programs/$name"
  done
  ln -s "$real" "$state/.programs/real"
}

# macOS has no flock, so calls that come at once may both do the work there.
command -v flock >/dev/null || flock() { :; }

# The sandbox has its own name server only where it can relay connections.
case " $* " in
  *" fetch "* | *" pull "* | *" push "* | *" clone "* | *" ls-remote "* | *" submodule "* | *" remote "*)
    if [ -e "${own%/*}/.resolv.conf" ] && (flock 9 && make_relayed_programs) 9>"$state/.lock"; then
      export GIT_EXEC_PATH="$state/.programs"
      [ -n "${GIT_SSH_COMMAND-}" ] || export GIT_SSH_COMMAND="'$state/.remote'" GIT_SSH_VARIANT=ssh
    fi
    ;;
esac

[ -d "$state/0" ] || exec git "$@"
if [ "${1-}" = --unmark-secrets ]; then
  in_each_checkout unmark
  exit
elif [ ! -e "$state/.marked" ]; then
  # The calls of a pipeline come at once, and one of them does the work.
  (flock 9 && [ ! -e "$state/.marked" ] && in_each_checkout mark; : >"$state/.marked") 9>"$state/.lock"
fi
if [ $# -gt 0 ] && changed=$(read_only_changes "$@") && [ -n "$changed" ]; then
  printf 'cas: git %s was not run, since it would change read-only files:\n%s\n' "$1" "$changed" >&2
  exit 1
fi
exec git "$@"
