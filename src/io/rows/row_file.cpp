// The layout: each row behind its size; the place of every 16th row; the summary; a Trailer; and
// the checksum of all that. Numbers have the machine's byte order, since no other machine's build
// reads them.

#include "io/rows/row_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <format>
#include <optional>
#include <system_error>
#include <utility>

#include "io/files/checksum.h"
#include "io/files/file.h"
#include "io/files/folders.h"
#include "io/rows/row_cache.h"
#include "mezzo/core/log.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMemoryBytes = 4 << 20;
constexpr int64_t kIndexedRows = 16;
constexpr size_t kChecksumBytes = 16;

struct Trailer {
  uint64_t rows;
  uint64_t index_start;
  uint64_t summary_start;
};

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <class Value>
Value value_at(std::string_view bytes, size_t place) {
  Value value;
  std::memcpy(&value, &bytes[place], sizeof(value));
  return value;
}

struct WrittenMeanwhile : std::exception {};

}  // namespace

class RowFile::Writer {
 public:
  // `entry` is empty for rows that are not to be kept.
  Writer(RowFile& result, fs::path entry, std::string_view name)
      : result_(result), entry_(std::move(entry)), name_(name) {}

  void add(std::string_view row) {
    if (rows_++ % kIndexedRows == 0) index_ += bytes_of(place());
    pending_.append(bytes_of(static_cast<uint32_t>(row.size()))).append(row);
    if (pending_.size() > kMemoryBytes) spill();
  }

  void finish(std::string_view summary) {
    const Trailer trailer{rows_, place(), place() + index_.size()};
    pending_.append(index_).append(summary).append(bytes_of(trailer));
    if (!file_) {
      const auto bytes = std::make_shared<const std::string>(pending_.append(kChecksumBytes, ' '));
      result_.adopt(*bytes, bytes);
      return;
    }
    AtomicFile& file = spill();
    file.write(checksum_.text());
    result_.map(file.temporary());
    if (!entry_.empty()) file.commit();
  }

 private:
  uint64_t place() const { return spilt_ + pending_.size(); }

  AtomicFile& spill() {
    AtomicFile& file = file_ ? *file_ : open();
    file.write(pending_);
    checksum_.add(pending_);
    spilt_ += pending_.size();
    pending_.clear();
    return file;
  }

  AtomicFile& open() {
    constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
    if (!prepare_row_cache()) {
      log(LogLevel::warning,
          std::format("cannot write in {}, so {} is not kept for later runs. Set MEZZO_DATA_CACHE",
                      row_cache_folder().string(), name_));
      entry_.clear();
      return file_.emplace(fs::temp_directory_path() / "mezzo-rows", kPrivate);
    }
    if (entry_.empty()) return file_.emplace(row_cache_entry(""), kPrivate);
    lock_ = lock_to_share_work(entry_.string() + ".lock", std::format("prepare {}", name_));
    if (result_.open_cached(entry_)) throw WrittenMeanwhile();
    AtomicFile::remove_leftovers(entry_);
    return file_.emplace(entry_, kPrivate);
  }

  RowFile& result_;
  fs::path entry_;
  std::string_view name_;
  Descriptor lock_{-1};
  std::optional<AtomicFile> file_;
  Checksum checksum_;
  std::string pending_;
  std::string index_;
  uint64_t spilt_ = 0;
  uint64_t rows_ = 0;
};

RowFile::RowFile(const std::string& recipe, std::string_view name, const Write& write) {
  const fs::path entry = recipe.empty() ? fs::path() : row_cache_entry(recipe);
  if (!entry.empty() && open_cached(entry)) return;
  try {
    Writer writer(*this, entry, name);
    writer.finish(write([&](std::string_view row) { writer.add(row); }));
  } catch (const WrittenMeanwhile&) {
    return;
  }
}

bool RowFile::adopt(std::string_view bytes, std::shared_ptr<const void> owner) {
  if (bytes.size() < sizeof(Trailer) + kChecksumBytes) return false;
  const size_t end = bytes.size() - sizeof(Trailer) - kChecksumBytes;
  const auto [rows, index_start, summary_start] = value_at<Trailer>(bytes, end);
  if (index_start > summary_start || summary_start > end) return false;
  owner_ = std::move(owner);
  bytes_ = bytes;
  index_ = bytes.substr(index_start, summary_start - index_start);
  summary_ = bytes.substr(summary_start, end - summary_start);
  size_ = static_cast<int64_t>(rows);
  return true;
}

bool RowFile::map(const std::string& path) {
  const Descriptor file = open_to_read(path);
  const size_t size = fs::file_size(path);
  if (size == 0) return false;
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot map " + path);
  std::shared_ptr<void> mapping(start, [size](void* pages) { munmap(pages, size); });
  is_mapped_ = adopt({static_cast<const char*>(start), size}, std::move(mapping));
  return is_mapped_;
}

bool RowFile::open_cached(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  RowFile found;
  if (found.map(path)) {
    const std::string_view content = found.bytes_.substr(0, found.bytes_.size() - kChecksumBytes);
    Checksum checksum;
    for (size_t place = 0; place < content.size(); place += kMemoryBytes) {
      checksum.add(content.substr(place, kMemoryBytes));
      found.release();
    }
    if (found.bytes_.ends_with(checksum.text())) {
      fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
      *this = std::move(found);
      return true;
    }
  }
  log(LogLevel::warning, std::format("{} is damaged, so it is made again", path));
  fs::remove(path, ignored);
  return false;
}

std::string_view RowFile::row(int64_t number) const {
  auto place = value_at<uint64_t>(index_, number / kIndexedRows * sizeof(uint64_t));
  for (int64_t before = number % kIndexedRows; before > 0; --before) {
    place += sizeof(uint32_t) + value_at<uint32_t>(bytes_, place);
  }
  return bytes_.substr(place + sizeof(uint32_t), value_at<uint32_t>(bytes_, place));
}

void RowFile::release() const {
  if (is_mapped_) madvise(const_cast<void*>(owner_.get()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace mezzo::io
