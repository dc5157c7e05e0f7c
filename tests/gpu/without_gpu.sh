#!/usr/bin/env bash
# usage: without_gpu.sh MEZZO
# Where no GPU is visible, the command trains on the CPU and refuses --device cuda.

set -euo pipefail
export CUDA_VISIBLE_DEVICES=
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
printf 'text,label\na b,x\nc d,y\n' >"$folder/train.csv"
train=("$1" train --task classification --train_file "$folder/train.csv" --max_steps 2
  --model_name_or_path "$(dirname "$0")/../fixtures/bert_gelu" --output_dir "$folder/out")

status=0
"${train[@]}" --device cuda 2>"$folder/refusal" || status=$?
cat "$folder/refusal"
((status == 2))
grep --quiet -e '--device cuda: .*pass --device cpu' "$folder/refusal"

"$1" info | grep '^devices: cpu ('
"${train[@]}"
[[ -s $folder/out/model.safetensors ]]
