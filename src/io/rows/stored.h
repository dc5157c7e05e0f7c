#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/rows/row_bytes.h"
#include "io/rows/row_file.h"

namespace mezzo::io {

// A RowFile of values. Reading one makes a copy.
template <class Row>
class Stored {
 public:
  using Add = std::function<void(const Row& row)>;

  Stored() = default;

  // As RowFile's.
  Stored(const std::string& recipe, std::string_view name,
         const std::function<std::string(const Add& add)>& write)
      : file_(recipe, name, [&](const RowFile::Add& add) {
          std::string bytes;
          return write([&](const Row& row) {
            bytes.clear();
            append_bytes(row, bytes);
            add(bytes);
          });
        }) {}

  int64_t size() const { return file_.size(); }
  const RowFile& file() const { return file_; }

  Row operator[](int64_t number) const {
    Row row;
    read(number, row);
    if (number % kRowsToRelease == 0) file_.release();
    return row;
  }

  std::vector<Row> pick(std::span<const int64_t> numbers) const {
    std::vector<Row> rows;
    rows.reserve(numbers.size());
    for (const int64_t number : numbers) rows.push_back((*this)[number]);
    file_.release();
    return rows;
  }

  // Calls visit(row) for the first `count`, in order.
  template <class Visit>
  void each(int64_t count, const Visit& visit) const {
    const int64_t run = rows_in(4 << 20);
    Row row;
    for (int64_t number = 0; number < count; ++number) {
      read(number, row);
      visit(row);
      if (number % run == 0) file_.release();
    }
  }

  std::vector<Row> first(int64_t count) const {
    std::vector<Row> rows;
    each(count, [&](const Row& row) { rows.push_back(row); });
    return rows;
  }

  // About how many take so many bytes; at least 1.
  int64_t rows_in(uint64_t bytes) const {
    return std::max<int64_t>(1, static_cast<int64_t>(bytes * size() / (file_.bytes() + 1)));
  }

 private:
  // So that no pass over all rows leaves them resident.
  static constexpr int64_t kRowsToRelease = 1 << 14;

  void read(int64_t number, Row& row) const {
    std::string_view bytes = file_.row(number);
    take_bytes(bytes, row);
  }

  RowFile file_;
};

}  // namespace mezzo::io
