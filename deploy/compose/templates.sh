#!/bin/sh
# Build ToolLLaMA's trained prompts at first start. Arguments are passed to `toolsolve templates`.
set -eu

if [ -d "$TOOLSOLVE_DATA_DIR/templates/toolllama" ]; then
    echo "ToolLLaMA's trained prompts are already built."
elif ! toolsolve templates "$@"; then
    echo "Continuing with toolsolve's default prompts, which ToolLLaMA was not trained on." \
        "The build is retried at the next start."
fi
