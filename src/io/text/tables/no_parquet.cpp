#include "base/fail.h"
#include "io/text/tables/table_reader.h"

namespace mezzo {

TablePieces parquet_pieces(const std::filesystem::path& file) {
  fail(
      "{} is a Parquet file, and this build of Mezzo has no Arrow. Build it with scripts/build, or "
      "save the data as JSON Lines",
      file.string());
}

}  // namespace mezzo
