#!/bin/sh
# Stands in for Git's HTTP helper and for ssh, and sends their traffic to the relay that has the user's
# credentials. git_relay.rs explains it.

relay=git.cas.internal

# A server that the command itself has started is on the sandbox's own loopback interface.
is_own() {
  case $1 in localhost | 127.* | ::1 | '[::1]') ;; *) return 1 ;; esac
  grep -qs ":$(printf %04X "$2") [0:]* 0A " /proc/net/tcp /proc/net/tcp6
}

case ${0##*/} in
  git-remote-*)
    helper=${0%/*}/real/git-remote-http url=${2-$1}
    rest=${url#*://}
    authority=${rest%%/*}
    host=${authority##*@}
    # A URL with a password needs no other.
    case $authority in *:*@*) exec "$helper" "$@" ;; esac
    case $host in *:*[0-9]) ! is_own "${host%:*}" "${host##*:}" || exec "$helper" "$@" ;; esac
    no_proxy=$relay exec "$helper" "$1" "http://$relay/${url%%://*}/$rest"
    ;;
  *)
    port='' previous=''
    for word; do
      [ "$previous" != -p ] || port=$word
      login=$previous previous=$word
    done
    ! is_own "${login##*@}" "${port:-22}" || exec ssh "$@"
    # shellcheck disable=SC2016
    exec bash -c 'exec 3<>"/dev/tcp/$0/22" || exit; printf "%s\n" "$@" >&3; cat <&0 >&3 2>&- & exec cat <&3' \
      "$relay" "$port" "$login" "$previous"
    ;;
esac
