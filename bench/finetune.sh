#!/usr/bin/env bash
# The Chain-of-Abstraction paper's experiment, scaled down for 2 cores: tune one model on chains and
# one on the same rationales as plain chain-of-thought, then score both.
#
#   bench/finetune.sh DATA OUT
#
# DATA holds gsm8k_train.jsonl, gsm8k_test.jsonl, svamp.json and mawps_multiarith.jsonl.
# `toolsolve` must be on PATH with the train and lab extras. A second run resumes the first.
set -euo pipefail

data_directory=${1:?DATA, the data directory, is required}
output_directory=$(realpath -m "${2:?OUT, the output directory, is required}")
base_model=${BASE:-HuggingFaceTB/SmolLM2-135M-Instruct}
example_count=${EXAMPLES:-1000}
question_count=${QUESTIONS:-100}

unset "${!TOOLSOLVE_@}"
server_pid=
stop_server() {
    if [[ $server_pid ]] && kill "$server_pid" 2>/dev/null; then wait "$server_pid" || true; fi
    server_pid=
}
trap stop_server EXIT

start_server() {
    local model_directory=$1
    : >"$model_directory/serve.log"
    TOOLSOLVE_DATA_DIR=$model_directory/service TOOLSOLVE_EMBEDDED_MODEL=$model_directory/merged \
        TOOLSOLVE_TEMPLATES_DIR=$model_directory/templates TOOLSOLVE_DIALECT=json \
        toolsolve serve --port 0 >>"$model_directory/serve.log" 2>&1 &
    server_pid=$!
    until url=$(grep -oPm1 'ready at \Khttp://[\d.:]+' "$model_directory/serve.log"); do
        kill -0 "$server_pid" 2>/dev/null || { cat "$model_directory/serve.log" >&2; exit 1; }
        sleep 1
    done
}

[[ -f $output_directory/cot.jsonl ]] || toolsolve data coa "$data_directory/gsm8k_train.jsonl" \
    --balance "$example_count" --out "$output_directory/coa.jsonl" --plain "$output_directory/cot.jsonl"

for solver in cot coa; do
    [[ -f $output_directory/$solver/training.json ]] || toolsolve train "$output_directory/$solver.jsonl" \
        --base "$base_model" --learning-rate 1e-3 --out "$output_directory/$solver"
    start_server "$output_directory/$solver"
    TOOLSOLVE_URL=$url toolsolve eval \
        "$data_directory"/{gsm8k_test.jsonl,svamp.json,mawps_multiarith.jsonl} \
        --solver "$solver" --limit "$question_count" --concurrency 2 --out "$output_directory/$solver/run"
    stop_server
done

cd "$output_directory"
toolsolve compare cot/run coa/run --out gain.json --plot gain.png
