#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/visit_array_inline.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <format>
#include <memory>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "io/files/damage.h"
#include "io/files/json_file.h"
#include "io/strings/string_utils.h"
#include "io/text/tables/table_reader.h"

namespace mezzo {
namespace {

// In `datasets`' metadata, a ClassLabel has "names", alone or as the "feature" of a list.
ColumnClasses stated_classes(const parquet::FileMetaData& file, const std::string& name) {
  const auto& metadata = file.key_value_metadata();
  if (!metadata || !metadata->Contains("huggingface")) return {};
  using nlohmann::json;
  const auto member = [](const json& object, const char* key) {
    return object.contains(key) ? object[key] : json();
  };
  const json about = io::parse_json(*metadata->Get("huggingface"), name + ": its metadata");
  const json features = member(member(about, "info"), "features");
  ColumnClasses classes;
  for (const auto& [column, feature] : features.items()) {
    const json item =
        feature.is_array() && !feature.empty() ? feature[0] : member(feature, "feature");
    const json names = member(item.is_null() ? feature : item, "names");
    if (names.is_array() && std::ranges::all_of(names, &json::is_string)) {
      classes[column] = names.get<std::vector<std::string>>();
    }
  }
  return classes;
}

// Makes Values of one row's cells, as they would be in JSON.
class RowConverter {
 public:
  RowConverter(const std::string& file, int64_t row) : file_(file), row_(row) {}

  Value convert(const arrow::Array& column, int64_t index) {
    limits::kRecordValues.check(++values_, file_, row_);
    if (column.IsNull(index)) return {.line = row_};
    Visitor visitor{*this, index};
    PARQUET_THROW_NOT_OK(arrow::VisitArrayInline(column, &visitor));
    return std::move(visitor.value);
  }

  // What the row counts for in a piece, and against the file's size.
  size_t bytes() const { return bytes_ + values_; }

 private:
  struct Visitor {
    template <class Array>
    arrow::Status Visit(const Array& column) {  // NOLINT(readability-identifier-naming): Arrow's.
      value = converter.value_in(column, index);
      return arrow::Status::OK();
    }

    RowConverter& converter;
    int64_t index;
    Value value{};
  };

  Value text(std::string_view spelling, bool is_string = false) {
    limits::kRecordBytes.check(bytes_ += spelling.size(), file_, row_);
    return {.kind = Value::Kind::text,
            .is_string = is_string,
            .line = row_,
            .text = std::string(spelling)};
  }

  template <class Array>
  Value value_in(const Array& column, int64_t index) {
    using Type = Array::TypeClass;
    if constexpr (arrow::is_base_binary_type<Type>::value ||
                  arrow::is_binary_view_like_type<Type>::value) {
      const std::string_view bytes = column.GetView(index);
      if (is_utf8(bytes)) return text(bytes, /*is_string=*/true);
      if (Type::is_utf8) fail("{}:{}: a text of this row is not UTF-8", file_, row_);
      return {.kind = Value::Kind::object, .line = row_};  // Such as an image.
    } else if constexpr (std::same_as<Array, arrow::FloatArray> ||
                         std::same_as<Array, arrow::DoubleArray>) {
      // pandas marks a missing number so.
      return std::isnan(column.Value(index)) ? Value{.line = row_}
                                             : text(std::format("{}", column.Value(index)));
    } else if constexpr (arrow::is_integer_type<Type>::value ||
                         std::same_as<Array, arrow::BooleanArray>) {
      return text(std::format("{}", column.Value(index)));
    } else if constexpr (std::same_as<Array, arrow::DictionaryArray>) {
      return convert(*column.dictionary(), column.GetValueIndex(index));
    } else if constexpr (std::same_as<Array, arrow::StructArray>) {
      Value object{.kind = Value::Kind::object, .line = row_};
      for (int field = 0; field < column.num_fields(); ++field) {
        object.keys.push_back(column.type()->field(field)->name());
        object.items.push_back(convert(*column.field(field), index));
      }
      return object;
    } else if constexpr (requires { column.value_slice(index); }) {
      Value list{.kind = Value::Kind::list, .line = row_};
      for (int64_t item = 0; item < column.value_length(index); ++item) {
        list.items.push_back(convert(*column.values(), column.value_offset(index) + item));
      }
      return list;
    } else {
      PARQUET_ASSIGN_OR_THROW(const auto scalar, column.GetScalar(index));
      return text(scalar->ToString());
    }
  }

  const std::string& file_;
  int64_t row_;
  size_t bytes_ = 0;
  size_t values_ = 0;
};

class ParquetFile {
 public:
  explicit ParquetFile(std::string file) : file_(std::move(file)) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(file_, ignored)) {
      fail("{} holds Parquet, which cannot be read from a pipe. Save it to a file", file_);
    }
    guarded([&] { open(); });
  }

  std::optional<Table> next() {
    if (!batches_) return std::nullopt;
    Table table{.file = file_,
                .names = batches_->schema()->field_names(),
                .has_lists = true,
                .classes = classes_};
    limits::kColumns.check(table.names.size(), file_);
    // A value costs far more here than its few bytes in a text file would.
    constexpr size_t kMostRecords = 50'000;
    for (const size_t start = bytes_;
         batches_ && bytes_ - start < kPieceBytes && table.records.size() < kMostRecords;) {
      guarded([&] { add_batch(table); });
    }
    table.is_last = !batches_;
    return table;
  }

 private:
  void open() {
    constexpr int64_t kBatchRows = 64;
    parquet::ReaderProperties pages(&pool_);
    pages.enable_buffered_stream();  // Otherwise a whole row group is held.
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrays;
    arrays.set_batch_size(kBatchRows);
    arrays.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    PARQUET_THROW_NOT_OK(builder.OpenFile(file_, /*memory_map=*/false, pages));
    PARQUET_ASSIGN_OR_THROW(reader_, builder.memory_pool(&pool_)->properties(arrays)->Build());
    PARQUET_ASSIGN_OR_THROW(batches_, reader_->GetRecordBatchReader());
    classes_ = stated_classes(*reader_->parquet_reader()->metadata(), file_);
    file_bytes_ = std::filesystem::file_size(file_);
  }

  void add_batch(Table& table) {
    PARQUET_ASSIGN_OR_THROW(const auto batch, batches_->Next());
    if (!batch) {
      batches_.reset();
      return;
    }
    PARQUET_THROW_NOT_OK(batch->Validate());
    for (int64_t index = 0; index < batch->num_rows(); ++index) {
      Record& record = table.records.emplace_back(Record{.line = ++rows_});
      RowConverter converter(file_, rows_);
      for (const auto& column : batch->columns())
        record.values.push_back(converter.convert(*column, index));
      bytes_ += converter.bytes() + 1;
      if (bytes_ > limits::kSmallUnpackedBytes)
        limits::kDataExpansion.check(bytes_ / file_bytes_, file_, rows_);
    }
  }

  void guarded(const std::function<void()>& read) const {
    try {
      read();
    } catch (const parquet::ParquetException& error) {
      const std::string_view reason = error.what();
      if (reason.find("cap exceeded") != std::string_view::npos)
        limits::kParquetBytes.refuse(file_, rows_ + 1);
      io::fail_damaged(file_,
                       std::format("{}{}", reader_ ? std::format("after row {}: ", rows_) : "",
                                   io::printable(reason)));
    }
  }

  std::string file_;
  arrow::ProxyMemoryPool own_{arrow::system_memory_pool()};
  arrow::CappedMemoryPool pool_{&own_, limits::kParquetBytes.most};
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;  // Null after the last.
  ColumnClasses classes_;
  size_t file_bytes_ = 1;
  size_t bytes_ = 0;
  int64_t rows_ = 0;
};

}  // namespace

TablePieces parquet_pieces(const std::filesystem::path& file) {
  return std::bind_front(&ParquetFile::next, std::make_shared<ParquetFile>(file.string()));
}

}  // namespace mezzo
