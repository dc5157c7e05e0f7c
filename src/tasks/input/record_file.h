#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "io/rows/stored.h"
#include "io/text/readers/record_reader.h"
#include "tasks/input/places.h"
#include "tasks/input/row_progress.h"
#include "tasks/settings/options.h"

// The records of a run's files, parsed.
namespace mezzo::tasks {

inline Labels labels_for(Split split) {
  return split == Split::test ? Labels::ignored : Labels::required;
}

// One of the run's files, as the options describe it.
DataFile data_file(const Options& options, const std::filesystem::path& path);

// All that a file's records depend on. Empty if it is a pipe, or `more` holds an empty string.
std::string recipe_of(const Options& options, const InputFile& input, const TextColumns& like,
                      std::span<const std::string> more = {});

// Throws InputError unless they are equal.
void refuse_changed_file(const InputFile& input, const std::string& before,
                         const std::string& after);

// What a reader found beside the rows.
struct FileSummary {
  TextColumns columns;
  std::vector<std::string> unread;
  int64_t unlabelled = 0;
  std::vector<std::string> class_names;
  std::vector<std::string> shards;
};

// A file to predict is held a piece at a time. Any other is read to its end, or found in the cache.
template <class Row>
class RecordFile {
 public:
  using Open = std::function<RecordReader<Row>()>;
  using Recipe = std::function<std::string()>;

  RecordFile(const Options& options, InputFile input, const Open& open, const Recipe& recipe)
      : input_(std::move(input)), threads_(options.threads) {
    if (input_.split != Split::test) {
      read_whole(open, recipe);
    } else if (reader_ = open(); !next_piece()) {
      refuse_without_rows(name(), 0);
    }
  }

  const InputFile& input() const { return input_; }
  Split split() const { return input_.split; }
  std::string name() const { return input_.path.string(); }
  Places places() const { return {name(), summary_.shards}; }
  const FileSummary& summary() const { return summary_; }
  const std::string& recipe() const { return recipe_; }

  const io::Stored<Row>& rows() const { return rows_; }
  // Of a piece: one a row, or none.
  const std::vector<RecordId>& ids() const { return ids_; }

  // The run uses the first so many.
  int64_t used() const { return std::min(rows_.size(), wanted()); }

  // False after the last.
  bool next_piece() {
    passed_ += used();
    while (reader_ && wanted() > 0) {
      std::optional<RecordPiece<Row>> piece = reader_();
      if (!piece) break;
      if (piece->rows.empty()) continue;
      summary_ = {.columns = piece->columns, .unread = piece->unread};
      if (!piece->shard.empty()) summary_.shards = {piece->shard};
      rows_ = io::Stored<Row>("", name(), [&](const auto& add) {
        std::ranges::for_each(piece->rows, add);
        return std::string();
      });
      ids_ = std::move(piece->ids);
      return true;
    }
    reader_ = nullptr;
    rows_ = {};
    return false;
  }

  // Calls encode(row) for the first `count` on all threads, and take(row, result) in order on this
  // one, for as long as that returns true.
  template <class Encode, class Take>
  void encode_in_order(int64_t count, const Encode& encode, const Take& take) const {
    using Run = std::vector<std::pair<Row, std::invoke_result_t<Encode, const Row&>>>;
    const int64_t run_size = rows_.rows_in(256 << 10);
    const auto encode_run = [&](int64_t first) {
      Run run(std::min(run_size, count - first));
      for (auto& [row, result] : run) {
        row = rows_[first++];
        result = encode(row);
      }
      return run;
    };
    RowProgress progress("tokenizing", name(), count);
    std::deque<std::future<Run>> runs;
    const auto policy = count > run_size ? std::launch::async : std::launch::deferred;
    int64_t started = 0;
    const auto start_more = [&] {
      for (; started < count && std::ssize(runs) < threads_; started += run_size) {
        runs.push_back(std::async(policy, encode_run, started));
      }
    };
    for (start_more(); !runs.empty();) {
      const Run run = runs.front().get();
      runs.pop_front();
      start_more();
      for (const auto& [row, result] : run) {
        if (!take(row, result)) return;
      }
      rows_.file().release();
      progress.advance(std::ssize(run));
    }
  }

 private:
  int64_t wanted() const {
    return input_.max_samples.value_or(std::numeric_limits<int64_t>::max()) - passed_;
  }

  void read_whole(const Open& open, const Recipe& recipe) {
    recipe_ = recipe();
    rows_ = io::Stored<Row>(recipe_, name(), [&](const auto& add) {
      const FileSummary summary = read_into(open(), add);
      refuse_changed_file(input_, recipe_, recipe());
      return io::as_bytes(summary);
    });
    summary_ = io::from_bytes<FileSummary>(rows_.file().summary());
  }

  FileSummary read_into(const RecordReader<Row>& reader, const io::Stored<Row>::Add& add) const {
    RowProgress progress("reading", name());
    std::vector<std::string> shards;
    Records<Row> found = read_pieces(reader, name(), [&](RecordPiece<Row>& piece) {
      if (!piece.shard.empty() && (shards.empty() || shards.back() != piece.shard))
        shards.push_back(piece.shard);
      for (Row& row : piece.rows) {
        row.line += std::max<int64_t>(0, std::ssize(shards) - 1) * Places::kLinesOfShard;
        add(row);
      }
      progress.advance(std::ssize(piece.rows));
    });
    return {found.columns, found.unread, found.unlabelled, found.class_names, shards};
  }

  InputFile input_;
  int threads_;
  std::string recipe_;
  RecordReader<Row> reader_;
  io::Stored<Row> rows_;
  std::vector<RecordId> ids_;
  FileSummary summary_;
  int64_t passed_ = 0;  // In earlier pieces.
};

template <class Row>
using RecordFiles = std::map<Split, RecordFile<Row>>;

// By open(file, labels, like), for each file that `options` names. `like` holds the columns that
// training reads, or once read.
template <class Row, class Open>
RecordFiles<Row> read_record_files(const Options& options, const std::optional<Settings>& trained,
                                   const Open& open) {
  RecordFiles<Row> files;
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const InputFile& input : input_files(options)) {
    RecordFile<Row> file(
        options, input,
        [&] { return open(data_file(options, input.path), labels_for(input.split), like); },
        [&] { return recipe_of(options, input, like); });
    if (input.split == Split::train) like = file.summary().columns;
    files.emplace(input.split, std::move(file));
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
