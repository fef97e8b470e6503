# Cutting a command off from every network but its own loopback.

# exec_offline COMMAND...
exec_offline() {
  local enter=(unshare --net) drop=(env)
  # SIOCSIFFLAGS with IFF_UP, since python3 is here for the tests and iproute2 may not be.
  local loopback_up='import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))'

  if [[ $EUID != 0 ]]; then
    # Raising loopback takes capabilities that would let tests past file permissions.
    enter+=(--map-current-user --keep-caps)
    drop=(setpriv --inh-caps=-all --ambient-caps=-all)
  fi
  if "${enter[@]}" python3 -c "$loopback_up" 2>/dev/null && "${drop[@]}" true >/dev/null 2>&1; then
    # shellcheck disable=SC2016 # The inner shell expands these.
    exec "${enter[@]}" sh -c 'python3 -c "$0" && exec "$@"' "$loopback_up" "${drop[@]}" "$@"
  fi
  echo "This system allows no network namespace; using its own loopback, with the network in reach." >&2
  exec "$@"
}
