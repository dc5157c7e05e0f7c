"""What the folder of --prepare holds."""

LIBRARIES = "libraries.tar.xz"  # Mezzo's dependencies, apart from LibTorch and CUDA.
CHECKPOINT = "minilm"
SHAPES = "shapes"  # The benchmark's configs and tokenizers.
DATA = "data"
SST2_TRAIN = "sst2/train.tsv"
SST2_DEV = "sst2/dev.tsv"
