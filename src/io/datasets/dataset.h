#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/datasets/card.h"
#include "mezzo/io/records.h"

namespace mezzo::io {

class HubRepository;

// One config of a data set on the Hub, or of a folder that is laid out like one. No script is run.
class Dataset {
 public:
  // An existing folder wins over a Hub id. `config` and `revision` may be empty. Throws InputError,
  // with the choices, unless that leaves one config.
  Dataset(std::string name, const std::string& config, const std::string& revision);

  // Whether its splits are BEIR's qrels, beside the splits "queries" and "corpus".
  bool is_beir() const { return is_beir_; }

  bool has(const std::string& split) const;

  // Downloads the split's files if need be. Throws InputError, with the choices, if there is none.
  // `option` is the one that names another.
  DataFile files_of(const std::string& split, std::string_view option) const;

 private:
  void open(const std::string& revision);
  std::filesystem::path fetch(const std::string& file) const;
  Card read_card() const;
  std::optional<std::vector<DatasetConfig>> open_conversion();
  DatasetConfig choose(const std::vector<DatasetConfig>& configs, const std::string& name) const;

  std::string name_;
  std::shared_ptr<HubRepository> hub_;  // Null for a folder.
  std::vector<std::string> files_;
  DatasetConfig config_;
  SplitFiles splits_;
  ColumnClasses classes_;
  bool is_beir_ = false;
};

}  // namespace mezzo::io
