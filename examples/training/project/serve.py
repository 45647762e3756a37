"""Serve a GGUF file with llama.cpp's server, on one core: `python serve.py FILE.gguf NAME HOST PORT`."""

import os
import sys
import threading

import xllamacpp

path, name, host, port = sys.argv[1:]
params = xllamacpp.CommonParams()
params.model.path, params.model_alias = path, {name}
params.hostnames, params.port, params.api_keys = [host], int(port), [os.environ["VLLM_API_KEY"]]
params.ui, params.offline = False, True
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
params.n_parallel = 4
params.n_ctx = params.n_parallel * 2048
params.cache_ram_mib = 2048
# Replies repeat themselves, and a CPU checks a guessed run of tokens much faster than it writes them one by one.
params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_MOD]
guesses = params.speculative.ngram_mod
guesses.n_match, guesses.n_min, guesses.n_max = 6, 2, 24
params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
server = xllamacpp.Server(params)
threading.Event().wait()
