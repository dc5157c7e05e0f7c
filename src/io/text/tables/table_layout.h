#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "io/text/streams/text_stream.h"
#include "io/text/tables/row_splitter.h"
#include "io/text/tables/table.h"

namespace mezzo {

// How a delimited file is written. Each choice holds for the whole file.
struct TableLayout {
  char separator = kNoSeparator;
  bool plain_lines = false;      // Each line is a text, as it stands.
  size_t cells = 1;              // In the header or else in most rows, empty ones included.
  std::optional<Row> header;     // What lies above it is a title.
  bool header_in_doubt = false;  // It is unlike the rows below, but may be a record.
  std::optional<bool> quoting;   // Whether quotes enclose cells. Unset until there is a quote.
};

// Works out the separator and the header from the first rows.
TableLayout detect_layout(const DataFile& file, std::string_view content, const TableHints& hints);

// The piece's rows below any header. It may settle `layout.quoting`.
std::vector<Row> split_body(const DataFile& file, const TextPiece& piece, TableLayout& layout);

// Whether the name ends in .csv or .tsv.
bool is_named_as_table(const DataFile& file);

}  // namespace mezzo
