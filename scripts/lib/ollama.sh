# Running an Ollama server and talking to the one at $ollama_url.

. "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

ollama_url=

need_ollama() {
  need curl curl curl curl
  # conda-forge's other builds bring gigabytes of CUDA.
  need ollama - ollama 'ollama=*=cpu*'
}

ollama_cli() { OLLAMA_HOST=$ollama_url ollama "$@"; }

ollama_has() { ollama_cli show "$1" >/dev/null 2>&1; }

# ollama_api PATH [CURL ARGUMENT...]
ollama_api() { curl --fail --silent --noproxy '*' "$ollama_url$1" "${@:2}"; }

ollama_answers() { ollama_api /api/version --max-time 2 >/dev/null; }

# Ends this shell's own children: the server, and the foreground command if a signal came first.
ollama_stop() {
  local pid
  for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
  wait "$ollama_pid" 2>/dev/null || true
  rm -f "$ollama_log"
}

# ollama_start [NAME=VALUE...]: serves on loopback until this shell exits, and sets $ollama_url.
ollama_start() {
  local address deadline=$((SECONDS + 60))
  ollama_log=$(mktemp "$cache/ollama-log.XXXXXX")
  # Its own process group keeps a Ctrl+C meant for cas away from it. With a port that the kernel
  # picks, no other run comes to depend on a server that ends with this one. Pruning would delete
  # what another run is still downloading.
  set -m
  env OLLAMA_HOST=127.0.0.1:0 OLLAMA_NO_CLOUD=1 OLLAMA_NOPRUNE=1 "$@" \
    ollama serve </dev/null >"$ollama_log" 2>&1 &
  ollama_pid=$!
  set +m
  trap ollama_stop EXIT

  while kill -0 "$ollama_pid" 2>/dev/null && ((SECONDS < deadline)); do
    address=$(sed -n 's/.*Listening on \(127\.0\.0\.1:[0-9]*\).*/\1/p' "$ollama_log")
    ollama_url=http://$address
    [[ -n $address ]] && ollama_answers && return
    sleep 0.1
  done
  tail -n 20 "$ollama_log" >&2
  die "Ollama did not start."
}
