"""The embedded model's child process. Its arguments are a GGUF path, a model name and a port."""

import os
import signal
import sys

CONTEXT_TOKENS = 8192
PROMPT_CACHE_MIB = 1536


def main(gguf_path: str, model_name: str, port: str) -> None:
    # By default an OpenMP thread busy-waits for milliseconds, which is very slow under CPU load.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    options = xllamacpp.CommonParams()
    options.model.path = gguf_path
    options.model_alias = {model_name}
    options.hostnames = ["127.0.0.1"]
    options.port = int(port)
    options.api_keys = [os.environ["LLAMA_API_KEY"]]
    options.ui = False
    options.verbosity = 2  # Warnings and errors.
    options.n_ctx = CONTEXT_TOKENS
    options.n_parallel = 1
    options.cache_ram_mib = PROMPT_CACHE_MIB
    options.default_template_kwargs = {"enable_thinking": "false"}
    options.fit_params = False
    # On a CPU, flash attention makes a short turn after a long prefix take 50% longer.
    options.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    # N-gram speculation: most output is copied from the prompt, and draft tokens are cheap.
    options.speculative.types = [
        xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE
    ]
    options.speculative.ngram_simple.size_n = 2
    options.speculative.ngram_simple.size_m = 3
    _server = xllamacpp.Server(options)
    # The server has no state to save, so SIGTERM need not wait for a response to finish.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
