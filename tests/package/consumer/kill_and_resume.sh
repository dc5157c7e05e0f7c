#!/usr/bin/env bash
# usage: kill_and_resume.sh TRAINER
# Fails unless a run that is killed and started again ends with the bytes of an unbroken one.
set -euo pipefail

trainer=$1
rm -rf whole killed
"$trainer" whole

# A fast machine may finish before the kill.
for _ in {1..10}; do
  rm -rf killed
  "$trainer" killed &
  until [[ -d killed/checkpoint-50 ]] || ! kill -0 $!; do sleep 0.01; done
  kill -KILL $! || true
  wait $! || true
  [[ -f killed/model.safetensors ]] || break
done
[[ ! -f killed/model.safetensors ]]

"$trainer" killed
cmp whole/model.safetensors killed/model.safetensors
grep --quiet "Resumed from" killed/report.html
