# Talking to the user. Stdin and stdout belong to the program that a script goes on to run.

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

assume_yes=
accept_all_offers() { assume_yes=1; }

# confirm QUESTION: no when there is no terminal to ask on.
confirm() {
  local answer
  [[ -z $assume_yes ]] || return 0
  [[ -t 2 ]] && (: </dev/tty) 2>/dev/null || return 1
  printf '%s [Y/n] ' "$1" >&2
  read -r answer </dev/tty || return 1
  [[ $answer =~ ^([Yy]|[Yy][Ee][Ss])?$ ]]
}
