# SmolLM2 from Hugging Face, for where Ollama's registry is out of reach.

. "$(dirname "${BASH_SOURCE[0]}")/ollama.sh"

# smollm_download NAME. The weights come last, so having them means having everything.
smollm_download() {
  local file
  say "Downloading $1."
  for file in config.json generation_config.json special_tokens_map.json \
    tokenizer.json tokenizer_config.json model.safetensors; do
    download "${HF_ENDPOINT:-https://huggingface.co}/HuggingFaceTB/$1/resolve/main/$file" \
      "$cache/models/$1/$file" || return 1
  done
}

# Prints the folder of the best size already here, or else of the best that can be had.
smollm_weights() {
  local name names=(SmolLM2-360M-Instruct SmolLM2-135M-Instruct)
  for name in "${names[@]}"; do
    [[ -f $cache/models/$name/model.safetensors ]] && echo "$cache/models/$name" && return
  done
  for name in "${names[@]}"; do
    smollm_download "$name" && echo "$cache/models/$name" && return
  done
  die "could not download SmolLM2 from Hugging Face."
}

# smollm_modelfile FOLDER. The template is the Jinja one in tokenizer_config.json, in Ollama's syntax.
smollm_modelfile() {
  cat <<EOF
FROM "$1"
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
SYSTEM You are a helpful AI assistant named SmolLM, trained by Hugging Face
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
EOF
}

# smollm_create MODEL MODELFILE_TEXT
smollm_create() {
  local file=$cache/models/$1.Modelfile output
  say "Importing SmolLM2 into Ollama as $1."
  printf '%s\n' "$2" >"$file"
  output=$(ollama_cli create "$1" --file "$file" 2>&1) || die "could not create $1: ${output##*Error: }"
}
