#pragma once

#include <span>
#include <string>

#include "io/datasets/card.h"

// Which of a repository's files make each split, by the rules of the `datasets` library. `files`
// are paths in it, in order. A split with no file that Mezzo reads is left out.
namespace mezzo::io {

// By the config's patterns or, if it has none, by the names of the files and their folders.
SplitFiles find_splits(std::span<const std::string> files, const DatasetConfig& config);

// Those of BEIR's folder: corpus.jsonl, queries.jsonl and a file in qrels/ for each split, with
// "dev" as "validation". The first two are the splits "corpus" and "queries". Empty for any other
// folder.
SplitFiles find_beir_splits(std::span<const std::string> files);

// The Hub's conversion to Parquet has CONFIG/SPLIT/0000.parquet.
std::vector<DatasetConfig> converted_configs(std::span<const std::string> files);

}  // namespace mezzo::io
