"""Write a SmolLM2 model as an 8-bit GGUF file, which llama.cpp serves: `python to_gguf.py MODEL FILE.gguf`."""

import json
import sys

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer

source, target = sys.argv[1:]
model = AutoModelForCausalLM.from_pretrained(source, dtype="float32")
tokenizer = AutoTokenizer.from_pretrained(source)
config = model.config

writer = gguf.GGUFWriter(target, "llama")
writer.add_block_count(config.num_hidden_layers)
writer.add_context_length(config.max_position_embeddings)
writer.add_embedding_length(config.hidden_size)
writer.add_feed_forward_length(config.intermediate_size)
writer.add_head_count(config.num_attention_heads)
writer.add_head_count_kv(config.num_key_value_heads)
writer.add_layer_norm_rms_eps(config.rms_norm_eps)
writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
special = tokenizer.added_tokens_decoder
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(tokens))])
writer.add_token_merges(
    [" ".join(pair) for pair in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]]
)
writer.add_eos_token_id(tokenizer.eos_token_id)
writer.add_add_bos_token(False)
writer.add_chat_template(tokenizer.chat_template)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
for name, parameter in model.named_parameters():
    weights, short_name = parameter.detach().numpy(), names.get_name(name, try_suffixes=[".weight"])
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring rows of a head, where transformers pairs its two halves.
        weights = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size).swapaxes(1, 2).reshape(weights.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(short_name, gguf.quantize(weights, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
