"""Tiny models with random weights, for the architectures and vocabularies that SmolLM2 lacks."""

import gguf
import numpy as np

WIDTH, WINDOW, KERNEL, STATE = 64, 48, 3, 16
TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}[assistant]"
ARCHITECTURES = ("llama", "qwen3", "gemma3", "lfm2", "mamba")
"""Gemma 3 attends within a window, LFM2 is a hybrid, and Mamba is recurrent alone."""

KINDS = gguf.TokenType
# SentencePiece's kind of vocabulary: a bare space token, then single bytes.
TOKENS = {"<unk>": KINDS.UNKNOWN, "<s>": KINDS.CONTROL, "</s>": KINDS.CONTROL}
TOKENS |= {f"<0x{byte:02X}>": KINDS.BYTE for byte in range(256)}
TOKENS |= {"▁": KINDS.NORMAL, "<think>": KINDS.USER_DEFINED}


def block_shapes(architecture, layer):
    vector, square = (WIDTH,), (WIDTH, WIDTH)
    if architecture == "mamba":
        inner = 2 * WIDTH
        return {
            "attn_norm.weight": vector,
            "ssm_in.weight": (2 * inner, WIDTH),
            "ssm_conv1d.weight": (inner, KERNEL),
            "ssm_conv1d.bias": (inner,),
            "ssm_x.weight": (3 * STATE, inner),
            "ssm_dt.weight": (inner, STATE),
            "ssm_dt.bias": (inner,),
            "ssm_a": (inner, STATE),
            "ssm_d": (inner,),
            "ssm_out.weight": (WIDTH, inner),
        }
    shapes = dict.fromkeys(("attn_norm", "ffn_norm"), vector)
    if architecture == "lfm2" and layer % 2 == 0:
        shapes["shortconv.conv"] = (WIDTH, KERNEL)
        shapes |= {"shortconv.in_proj": (3 * WIDTH, WIDTH), "shortconv.out_proj": square}
    else:
        shapes |= dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), square)
        if architecture not in ("llama", "phi3"):
            shapes |= dict.fromkeys(("attn_q_norm", "attn_k_norm"), vector)
    if architecture == "gemma3":
        shapes |= dict.fromkeys(("post_attention_norm", "post_ffw_norm"), vector)
    shapes |= dict.fromkeys(("ffn_gate", "ffn_up", "ffn_down"), square)
    if architecture == "phi3":
        del shapes["ffn_gate"]
        shapes["ffn_up"] = (2 * WIDTH, WIDTH)
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def tiny_weights(architecture, layers, tokens):
    last_norm = "token_embd_norm" if architecture == "lfm2" else "output_norm"
    shapes = {"token_embd.weight": (tokens, WIDTH), f"{last_norm}.weight": (WIDTH,)}
    for layer in range(layers):
        block = block_shapes(architecture, layer)
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in block.items()}
    random = np.random.default_rng(0)

    def drawn(name, shape):
        values = random.normal(1 if "norm" in name else 0, WIDTH**-0.5, shape)
        return (-np.abs(values) if name.endswith("ssm_a") else values).astype("f4")

    return {name: drawn(name, shape) for name, shape in shapes.items()}


def add_bytes_as_vocabulary(writer):
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(TOKENS))
    writer.add_token_types(list(TOKENS.values()))
    writer.add_token_scores([0.0] * len(TOKENS))
    return len(TOKENS)


def tiny_gguf(
    path,
    template=TURNS,
    architecture="llama",
    context=4096,
    layers=2,
    add_vocabulary=add_bytes_as_vocabulary,
):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_context_length(context)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(layers)
    writer.add_head_count(0 if architecture == "mamba" else 1)
    writer.add_layer_norm_rms_eps(1e-5)
    if architecture == "gemma3":
        writer.add_sliding_window(WINDOW)
    if architecture == "phi3":
        writer.add_rope_scaling_orig_ctx_len(context // 8)
        for name, factor in {"short": 1, "long": 8}.items():
            writer.add_tensor(f"rope_factors_{name}.weight", np.full(WIDTH // 2, factor, "f4"))
    if architecture == "lfm2":
        writer.add_head_count_kv([layer % 2 for layer in range(layers)])
        writer.add_shortconv_l_cache(KERNEL)
    if architecture == "mamba":
        writer.add_ssm_conv_kernel(KERNEL)
        writer.add_ssm_inner_size(2 * WIDTH)
        writer.add_ssm_state_size(STATE)
        writer.add_ssm_time_step_rank(STATE)
    tokens = add_vocabulary(writer)
    if template:
        writer.add_chat_template(template)
    for name, weights in tiny_weights(architecture, layers, tokens).items():
        writer.add_tensor(name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
