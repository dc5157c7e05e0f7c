#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "mezzo/train/task.h"
#include "tasks/input/encoded_file.h"
#include "tasks/rows.h"
#include "tasks/settings/options.h"

namespace mezzo::tasks {

// One of Mezzo's own tasks. Once it is made, its files have been read and checked; one to predict,
// as far as its first piece. `save` writes a Transformers folder, with the tokenizer and the
// Settings.
class FileTask : public Task {
 public:
  int64_t size(Split split) const final;
  bool read_more() override { return records_.at(Split::test)->read_more(); }
  std::vector<std::string> predict(Rows rows) final;
  Facts facts(Split split) const final;
  void load(const std::filesystem::path& folder) override;

  // It is asked only about the files that Options named.
  virtual void describe_input(Split /*split*/, Facts& /*facts*/) const {}

  // A JSON object for each of these test records.
  virtual std::vector<std::string> predictions(Rows rows) = 0;

 protected:
  // They must last as long as the task.
  void use_records(Split split, EncodedRecords& records) { records_[split] = &records; }

 private:
  std::map<Split, EncodedRecords*> records_;
};

}  // namespace mezzo::tasks
