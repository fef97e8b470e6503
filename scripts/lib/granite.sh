# llama.cpp and Granite 4.0 350M (IBM, Apache-2.0), a small model that calls tools.
# shellcheck shell=bash disable=SC2154 # The calling script sets $root.

. "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

granite='granite-4.0-350m'
granite_gguf=$cache/models/$granite.gguf
granite_converter_needs=(gguf==0.19.0 ml_dtypes==0.7.0 numpy==2.4.6 safetensors==0.8.0)

need_llama_server() { need llama-server - - 'llama.cpp=*=cpu*'; }

# need_granite PYTHON: afterwards, $granite_gguf exists.
need_granite() {
  [[ ! -f $granite_gguf ]] || return 0
  local file source=$cache/models/$granite
  say "Downloading $granite."
  for file in config.json tokenizer.json chat_template.jinja model.safetensors; do
    download "${HF_ENDPOINT:-https://huggingface.co}/ibm-granite/$granite/resolve/main/$file" \
      "$source/$file" || die "could not download $granite from Hugging Face."
  done
  say "Converting $granite for llama.cpp."
  { "$1" -m venv --clear "$source/.venv" &&
    "$source/.venv/bin/pip" --quiet --disable-pip-version-check \
      install "${granite_converter_needs[@]}" &&
    "$source/.venv/bin/python" "$root/scripts/lib/granite_gguf.py" "$source" "$granite_gguf.part"; } >&2 ||
    die "could not convert $granite."
  mv "$granite_gguf.part" "$granite_gguf"
  rm -rf "$source"
}
