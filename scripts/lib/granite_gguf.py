"""granite_gguf.py MODEL_DIR OUT.gguf

Converts ibm-granite/granite-4.0-350m, a small model that calls tools, for llama.cpp, at 8 bits.
MODEL_DIR holds config.json, tokenizer.json, chat_template.jinja and model.safetensors.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  teaches numpy bfloat16
import numpy as np
from safetensors import safe_open

source, out = Path(sys.argv[1]), sys.argv[2]
config = json.loads((source / "config.json").read_text())
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

writer = gguf.GGUFWriter(out, "granite")
writer.add_name("granite-4.0-350m")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["shared_intermediate_size"])
writer.add_head_count(heads)
writer.add_head_count_kv(kv_heads)
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_rope_dimension_count(config["hidden_size"] // heads)
writer.add_vocab_size(config["vocab_size"])
writer.add_attention_scale(config["attention_multiplier"])
writer.add_embedding_scale(config["embedding_multiplier"])
writer.add_residual_scale(config["residual_multiplier"])
writer.add_logit_scale(config["logits_scaling"])

tokenizer = json.loads((source / "tokenizer.json").read_text())
tokens = {i: (text, gguf.TokenType.NORMAL) for text, i in tokenizer["model"]["vocab"].items()}
for added in tokenizer["added_tokens"]:
    tokens[added["id"]] = (
        added["content"],
        gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED,
    )
vocabulary = [
    tokens.get(i, (f"[PAD{i}]", gguf.TokenType.UNUSED)) for i in range(config["vocab_size"])
]
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("dbrx")
writer.add_token_list([text for text, _ in vocabulary])
writer.add_token_types([kind for _, kind in vocabulary])
writer.add_token_merges(
    [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
)
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template((source / "chat_template.jinja").read_text())


def add(name: str, weights: np.ndarray) -> None:
    if weights.ndim == 1:
        writer.add_tensor(f"{name}.weight", weights)
    else:
        q8 = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(weights, q8), raw_dtype=q8)


def interleave(weights: np.ndarray, count: int) -> np.ndarray:
    """llama.cpp pairs neighbouring rows for RoPE; the checkpoint pairs the two halves of a head."""
    return weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


with safe_open(source / "model.safetensors", "numpy") as file:

    def read(name: str) -> np.ndarray:
        return file.get_tensor(f"model.{name}.weight").astype(np.float32)

    add("token_embd", read("embed_tokens"))
    add("output_norm", read("norm"))
    for i in range(config["num_hidden_layers"]):
        layer, block = f"layers.{i}", f"blk.{i}"
        gate, up = np.split(read(f"{layer}.shared_mlp.input_linear"), 2)
        add(f"{block}.attn_norm", read(f"{layer}.input_layernorm"))
        add(f"{block}.attn_q", interleave(read(f"{layer}.self_attn.q_proj"), heads))
        add(f"{block}.attn_k", interleave(read(f"{layer}.self_attn.k_proj"), kv_heads))
        add(f"{block}.attn_v", read(f"{layer}.self_attn.v_proj"))
        add(f"{block}.attn_output", read(f"{layer}.self_attn.o_proj"))
        add(f"{block}.ffn_norm", read(f"{layer}.post_attention_layernorm"))
        add(f"{block}.ffn_gate", gate)
        add(f"{block}.ffn_up", up)
        add(f"{block}.ffn_down", read(f"{layer}.shared_mlp.output_linear"))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
