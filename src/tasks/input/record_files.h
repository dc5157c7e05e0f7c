#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/io/records.h"
#include "tasks/settings/options.h"

// What the tasks share in reading the files of a run.
namespace mezzo::tasks {

inline Labels labels_for(Split split) {
  return split == Split::test ? Labels::ignored : Labels::required;
}

// One of the run's files, as the options describe it.
inline DataFile data_file(const Options& options, const std::filesystem::path& path) {
  DataFile file(path, options.encoding);
  file.header = options.header;
  file.unlabelled = options.unlabelled;
  return file;
}

// How many of a file's `rows` the run uses.
inline int64_t used_rows(const InputFile& input, int64_t rows) {
  return std::min(rows, input.max_samples.value_or(rows));
}

template <class Row>
struct RecordFile {
  InputFile input;
  Records<Row> all;

  std::span<const Row> used() const {
    return std::span(all.rows).first(used_rows(input, std::ssize(all.rows)));
  }
};

// read(input, like) for each file that `options` names, the training file first. `like` holds the
// columns that training reads, or once read.
template <class Row, class Read>
std::vector<RecordFile<Row>> read_record_files(const Options& options,
                                               const std::optional<Settings>& trained,
                                               const Read& read) {
  std::vector<RecordFile<Row>> files;
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const InputFile& input : input_files(options)) {
    files.push_back({input, read(input, like)});
    if (input.split == Split::train) like = files.back().all.columns;
  }
  return files;
}

struct ColumnRole {
  std::string_view role;
  std::string column;            // A name or a position.
  std::string_view otherwise{};  // What to say if that is empty; by default, nothing.
};

// " (text: column a; label: column b; not read: c, d)", so that a wrong guess at the columns shows
// in the log. Empty for a file that has none.
std::string describe_columns(std::initializer_list<ColumnRole> roles,
                             std::span<const std::string> unread);

// The role of a text, or of a pair.
ColumnRole text_role(const TextColumns& columns);

}  // namespace mezzo::tasks
