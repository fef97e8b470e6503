# Giving cas a local model when it has none to talk to.

. "$(dirname "${BASH_SOURCE[0]}")/smollm.sh"

# Writes prose and code, calls tools, and fits a laptop with 8 GB of memory and no GPU.
local_model=qwen3.5:4b
local_model_size='3.4 GB'
fallback_model=cas-smollm2
# Holds the name of the model that an earlier start set up, and so stands for the user's consent.
accepted=$cache/local-model

usual_address=http://127.0.0.1:11434
# What cas is set to use.
provider='' address=''

model_is_chosen() {
  [[ -n $(compgen -v CAS_MODEL) ]] || grep -qs '^ *model' "${CAS_HOME:-$HOME/.cas}/config.toml"
}

# Whether an earlier yes still holds. It never outranks a provider that the user names.
accepted_before() {
  [[ -s $accepted && $provider == ollama && $address == "$usual_address" ]] && installed ollama
}

offer_local_model() {
  confirm "Use a local model? This sets up Ollama and downloads $local_model ($local_model_size), unless they are here already."
}

fetch_local_model() {
  local model=$local_model weights
  ollama_has "$model" || {
    say "Downloading $model ($local_model_size)."
    ollama_cli pull "$model"
  } || {
    model=$fallback_model
    say "Could not pull $local_model; falling back to SmolLM2 (at most 0.7 GB), which is far weaker."
    say "To try $local_model again, delete $accepted."
    if ! ollama_has "$model"; then
      weights=$(smollm_weights) || exit
      smollm_create "$model" "$(smollm_modelfile "$weights")"
    fi
  }
  echo "$model" >"$accepted"
}

# use_local_model CAS CONSENT: points cas at $ollama_url. CONSENT is a command whose success
# allows a download, or the replacing of a model that the user named.
use_local_model() {
  export CAS_PROVIDER=ollama CAS_BASE_URL=$ollama_url
  # Models that the user already has and cas is set to use beat the small one.
  "$1" doctor --only models >/dev/null 2>&1 && return

  if ! [[ -s $accepted ]] || ! ollama_has "$(<"$accepted")"; then
    "$2" || return 0
    fetch_local_model
  elif model_is_chosen; then
    "$2" || return 0
  fi
  CAS_MODEL=$(<"$accepted")
  export CAS_MODEL
  unset CAS_MODEL_DOCUMENT CAS_MODEL_LIST CAS_MODEL_CODE CAS_MODEL_CHAT
  say "Using the local model $CAS_MODEL."
}

# The provider answers. cas offers missing models itself, so only a yes already given counts here.
fill_in_models() {
  local consent=false
  [[ $provider == ollama ]] || return 0
  if [[ -n ${assume_yes:-} ]]; then consent=true; else accepted_before || return 0; fi
  "$1" doctor --only models >/dev/null 2>&1 && return
  need_ollama
  ollama_url=${address%/v1}
  use_local_model "$1" "$consent"
}

# replace_provider CAS REPORT
replace_provider() {
  local consent=offer_local_model
  if ! accepted_before; then
    say "$2"
    offer_local_model || return 0
    consent=true
  fi
  need_ollama
  ollama_url=$usual_address
  # shellcheck disable=SC2119 # The user's own models directory is the right one here.
  ollama_answers || ollama_start
  use_local_model "$1" "$consent"
  # Recorded even when the user's own models served, or every start would ask again.
  [[ -s $accepted ]] || echo "$local_model" >"$accepted"
}

# need_provider CAS
need_provider() {
  local report status=0
  read -r _ provider address _ < <("$1" --providers 2>/dev/null | grep '^\*') || true
  report=$("$1" doctor --only provider 2>&1) || status=$?
  case $status in
    0) fill_in_models "$1" ;;
    1) replace_provider "$1" "$report" ;;
    *)
      say "$report"
      exit "$status"
      ;;
  esac
}
