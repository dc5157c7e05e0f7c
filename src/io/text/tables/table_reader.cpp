#include "io/text/tables/table_reader.h"

#include <utility>

#include "base/fail.h"

namespace mezzo {

TableReader::TableReader(const DataFile& file, TableHints hints)
    : TableReader(std::make_unique<Shards>(file), std::move(hints)) {}

TableReader::TableReader(std::unique_ptr<Shards> shards, TableHints hints)
    : shards_(std::move(shards)), hints_(std::move(hints)), pieces_(open()) {
  std::optional<Table> table = read();
  if (!table) fail("{} has no records", shards_->file().path.string());
  first_ = *std::move(table);
}

TablePieces TableReader::open() {
  TextStream* text = shards_->text();
  if (text == nullptr) return parquet_pieces(shards_->file().path);
  if (hints_.is_prose) return prose_pieces(*text);
  if (text->is_json()) return json_pieces(*text, hints_);
  return is_fasttext(text->start()) ? fasttext_pieces(*text, hints_)
                                    : delimited_pieces(*text, hints_);
}

std::optional<Table> TableReader::read() {
  while (pieces_) {
    std::optional<Table> table = pieces_();
    if (!table) {
      pieces_ = shards_->next() ? open() : nullptr;
    } else if (!table->records.empty()) {
      const ColumnClasses& stated = shards_->file().column_classes;
      table->classes.insert(stated.begin(), stated.end());
      return table;
    }
  }
  return std::nullopt;
}

std::optional<Table> TableReader::next() {
  if (!std::exchange(has_given_first_, true)) {
    names_ = first_.names;
    return std::move(first_);
  }
  std::optional<Table> table = read();
  if (table) conform_columns(*table, names_, hints_);
  return table;
}

}  // namespace mezzo
