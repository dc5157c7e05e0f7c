"""scripts/gpu-check: builds, tests and times Mezzo on a GPU machine that has no network."""
