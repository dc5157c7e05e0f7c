#!/usr/bin/env bash
# Runs the tests of scripts/gpu-check's own logic, which need Python but no GPU.

source "$(dirname "$0")/../../scripts/common.sh"

ensure_env python
PYTHONPATH=$root/benchmarks exec "$envs/python/bin/python" -m unittest discover \
  --start-directory "$root/tests/gpu_check"
