#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "io/text/tables/table_reader.h"
#include "mezzo/io/records.h"

// The readers of mezzo/io/records.h, a piece at a time.
namespace mezzo {

template <class Row>
struct RecordPiece : Records<Row> {
  std::string shard{};  // Its file, if there are several.
};

// Gives the next piece, which may have no row, or nothing after the last.
template <class Row>
using RecordReader = std::function<std::optional<RecordPiece<Row>>()>;

template <class Row>
using OpenRecords = RecordReader<Row>(const DataFile& file, const TextColumns& chosen,
                                      Labels labels, const TextColumns& like);

// For a TextRecord or a DocumentRecord.
template <class Row>
RecordReader<Row> open_records(const DataFile& file, const TextColumns& chosen, Labels labels,
                               const TextColumns& like);

OpenRecords<TaggedSentence> open_tagged_sentences;
OpenRecords<Translation> open_translations;
RecordReader<PlainText> open_plain_texts(const DataFile& file, const TextColumns& chosen,
                                         const TextColumns& like);

struct TextRoles;

// On a file that is open already. `prepare` sees each table first.
RecordReader<ScoredText> open_scored_texts(std::shared_ptr<TableReader> tables,
                                           const DataFile& file, const TextRoles& roles,
                                           std::function<void(Table&)> prepare);

// Whether the texts of a file for classification are lists.
bool holds_paragraphs(const DataFile& file, const TextColumns& chosen);

// `take` gives the records of each table.
template <class Row, class Take>
RecordReader<Row> reader_of(std::shared_ptr<TableReader> tables, Take take) {
  return [tables = std::move(tables),
          take = std::move(take)]() mutable -> std::optional<RecordPiece<Row>> {
    std::optional<Table> table = tables->next();
    if (!table) return std::nullopt;
    std::string shard = tables->has_shards() ? table->file : "";
    return RecordPiece<Row>{take(*table), std::move(shard)};
  };
}

// `convert` makes Records<To> of each piece's.
template <class To, class From, class Convert>
RecordReader<To> converted(RecordReader<From> reader, Convert convert) {
  return [reader = std::move(reader),
          convert = std::move(convert)]() mutable -> std::optional<RecordPiece<To>> {
    std::optional<RecordPiece<From>> piece = reader();
    if (!piece) return std::nullopt;
    return RecordPiece<To>{convert(*piece), piece->shard};
  };
}

// Throws InputError for a file that gave no row.
[[noreturn]] void refuse_without_rows(const std::string& file, int64_t unlabelled);

// Hands on each piece, and returns what was found apart from rows and ids.
template <class Row, class Take>
Records<Row> read_pieces(const RecordReader<Row>& reader, const std::string& file,
                         const Take& take) {
  Records<Row> about;
  bool is_first = true;
  bool has_rows = false;
  while (std::optional<RecordPiece<Row>> piece = reader()) {
    if (std::exchange(is_first, false)) {
      about = {
          .columns = piece->columns, .unread = piece->unread, .class_names = piece->class_names};
    }
    about.unlabelled += piece->unlabelled;
    has_rows = has_rows || !piece->rows.empty();
    take(*piece);
  }
  if (!has_rows) refuse_without_rows(file, about.unlabelled);
  return about;
}

template <class Row>
Records<Row> read_all(const RecordReader<Row>& reader, const DataFile& file) {
  std::vector<Row> all_rows;
  std::vector<RecordId> all_ids;
  Records<Row> records = read_pieces(reader, file.path.string(), [&](RecordPiece<Row>& piece) {
    std::ranges::move(piece.rows, std::back_inserter(all_rows));
    std::ranges::move(piece.ids, std::back_inserter(all_ids));
  });
  records.rows = std::move(all_rows);
  records.ids = std::move(all_ids);
  return records;
}

}  // namespace mezzo
