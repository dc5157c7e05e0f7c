#include "tasks/file_task.h"

#include "models/loading/stored_model.h"

namespace mezzo::tasks {

FileTask::FileTask(const Options& options) {
  for (const InputFile& file : input_files(options)) splits_.insert(file.split);
}

std::vector<std::string> FileTask::predict(Rows rows) {
  std::vector<std::string> lines = predictions(rows);
  for (size_t i = 0; i < rows.size(); ++i) lines[i] = notes_.identify(rows[i], lines[i]);
  return lines;
}

Facts FileTask::facts(Split split) const {
  Facts all;
  if (!splits_.contains(split)) return all;
  if (split == Split::train) all["truncated_samples"] = truncated();
  describe_input(split, all);
  notes_.describe(split, all);
  return all;
}

void FileTask::load(const std::filesystem::path& folder) {
  StoredModel(folder).restore(model());
}

}  // namespace mezzo::tasks
