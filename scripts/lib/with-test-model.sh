#!/usr/bin/env bash
# with-test-model.sh WEIGHTS COMMAND...: runs COMMAND beside an Ollama that serves cas-test.
# A program of its own because it must start inside the network namespace.
set -euo pipefail

. "$(dirname "$0")/smollm.sh"

home=$cache/ollama-test
modelfile="$(smollm_modelfile "$1")
PARAMETER temperature 0
PARAMETER seed 1"
shift

# With a wrong template or stop token, a model talks on until it is cut off.
check_reply_ends() {
  local reply
  reply=$(ollama_api /api/chat --max-time 300 --data '{
    "model": "cas-test", "stream": false, "options": {"num_predict": 64},
    "messages": [{"role": "user", "content": "What is the capital of France?"}]
  }') || die "cas-test does not answer: $(tail -n 20 "$ollama_log")"
  [[ $reply == *'"done_reason":"stop"'* ]] || die "cas-test does not end its replies: $reply"
}

mkdir -p "$home"
ollama_start HOME="$home" OLLAMA_MODELS="$home/models"
if [[ $(cat "$home/checked" 2>/dev/null) != "$modelfile" ]] || ! ollama_has cas-test; then
  smollm_create cas-test "$modelfile"
  check_reply_ends
  echo "$modelfile" >"$home/checked"
fi </dev/null

CAS_TEST_OLLAMA=$ollama_url "$@"
