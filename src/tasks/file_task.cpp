#include "tasks/file_task.h"

#include "models/loading/stored_model.h"

namespace mezzo::tasks {

int64_t FileTask::size(Split split) const {
  return records_.contains(split) ? records_.at(split)->size() : 0;
}

std::vector<std::string> FileTask::predict(Rows rows) {
  std::vector<std::string> lines = predictions(rows);
  for (size_t i = 0; i < rows.size(); ++i)
    lines[i] = records_.at(Split::test)->identify(rows[i], lines[i]);
  return lines;
}

Facts FileTask::facts(Split split) const {
  Facts all;
  if (!records_.contains(split)) return all;
  const EncodedRecords& records = *records_.at(split);
  if (split == Split::train) all["truncated_samples"] = records.tally()[Tally::kTruncated];
  describe_input(split, all);
  records.describe_unknown(all);
  return all;
}

void FileTask::load(const std::filesystem::path& folder) {
  StoredModel(folder).restore(model());
}

}  // namespace mezzo::tasks
