#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/text/streams/shards.h"
#include "io/text/tables/table.h"

namespace mezzo {

// Gives the next piece of one file, which may have no record, or nothing after the last.
using TablePieces = std::function<std::optional<Table>()>;

// One for each format. The stream and the hints must outlive the result.
TablePieces delimited_pieces(TextStream& text, const TableHints& hints);
// JSON Lines, an array of records, or one object that holds such an array. The columns are the
// records' keys in order of first appearance.
TablePieces json_pieces(TextStream& text, const TableHints& hints);
TablePieces prose_pieces(TextStream& text);
TablePieces fasttext_pieces(TextStream& text, const TableHints& hints);
TablePieces parquet_pieces(const std::filesystem::path& file);

bool is_fasttext(std::string_view start);

// A data set as tables of a few megabytes. Each has a record, and the columns of the first.
class TableReader {
 public:
  // Reads the first. Throws InputError if there is no record.
  TableReader(std::unique_ptr<Shards> shards, TableHints hints);
  TableReader(const DataFile& file, TableHints hints);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  // Before the first call of `next`.
  Table& first() { return first_; }
  std::optional<Table> next();

  bool has_shards() const { return shards_->are_several(); }

 private:
  TablePieces open();
  std::optional<Table> read();

  std::unique_ptr<Shards> shards_;
  TableHints hints_;
  TablePieces pieces_;
  Table first_;
  std::vector<std::string> names_;  // Of the first.
  bool has_given_first_ = false;
};

}  // namespace mezzo
