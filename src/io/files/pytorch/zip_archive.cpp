#include "io/files/pytorch/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <cstdio>
#include <format>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

constexpr std::uint64_t kMaxDeflateRatio = 1032;  // 258 bytes from a match of 2 bits

zip* open_archive(const std::string& path) {
  int code = 0;
  if (zip* archive = zip_open(path.c_str(), ZIP_RDONLY, &code)) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail_damaged(path, std::format("its zip directory is cut short or malformed ({})", reason));
}

// One pass over a member.
class MemberStream {
 public:
  MemberStream(zip* archive, const ZipArchive::Member& member, std::string_view path)
      : member_(member), path_(path), file_(zip_fopen_index(archive, member.index, 0), zip_fclose) {
    if (!file_) damaged(zip_strerror(archive));
  }

  void read(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const std::size_t count = read_some(bytes);
      if (count == 0) damaged("it is cut short");
      bytes = bytes.subspan(count);
    }
  }

  void discard(std::uint64_t count) {
    constexpr std::uint64_t kChunkBytes = 1 << 16;
    std::vector<std::byte> buffer(std::min(count, kChunkBytes));
    while (count > 0) {
      const std::span chunk = std::span(buffer).first(std::min(count, kChunkBytes));
      read(chunk);
      count -= chunk.size();
    }
  }

  void seek(std::uint64_t offset) {
    if (zip_fseek(file_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) != 0) {
      damaged(zip_file_strerror(file_.get()));
    }
  }

  // libzip compares the checksum once a read meets the end.
  void expect_end() {
    std::byte extra{};
    if (read_some({&extra, 1}) != 0) damaged("it is longer than the zip directory says");
  }

 private:
  [[noreturn]] void damaged(std::string_view reason) const {
    fail_damaged(path_, std::format("{} cannot be read ({})", printable(member_.name), reason));
  }

  std::size_t read_some(std::span<std::byte> bytes) {
    const zip_int64_t count = zip_fread(file_.get(), bytes.data(), bytes.size());
    if (count < 0) damaged(zip_file_strerror(file_.get()));
    return count;
  }

  const ZipArchive::Member& member_;
  std::string_view path_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

}  // namespace

ZipArchive::ZipArchive(const InputFile& file)
    : path_(file.path()), archive_(open_archive(path_), zip_discard) {
  const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
  limits::kZipMembers.check(count, path_);
  std::uint64_t unpacked = 0;
  for (zip_int64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) {
      fail_damaged(path_, zip_strerror(archive_.get()));
    }
    const bool deflated = entry.comp_method == ZIP_CM_DEFLATE;
    if ((!deflated && entry.comp_method != ZIP_CM_STORE) ||
        entry.encryption_method != ZIP_EM_NONE) {
      fail("{}: {} is encrypted or compressed, and PyTorch too reads only plain or deflated zips",
           path_, printable(entry.name));
    }
    if (entry.comp_size > file.size() ||
        entry.size > entry.comp_size * (deflated ? kMaxDeflateRatio : 1)) {
      fail_damaged(path_, std::format("{} is larger than the file allows", printable(entry.name)));
    }
    // In all, since members may share their bytes.
    unpacked += entry.size;
    if (unpacked > limits::kSmallZipBytes) {
      limits::kZipExpansion.check((unpacked - 1) / file.size() + 1, path_);
    }
    members_[entry.name] = {.name = entry.name,
                            .index = entry.index,
                            .size = entry.size,
                            .deflated = deflated,
                            .has_checksum = entry.crc != 0};
  }
}

void ZipArchive::read(const Member& member, std::uint64_t offset,
                      std::span<std::byte> bytes) const {
  const bool verify = member.has_checksum && !verified_.contains(member.index);
  MemberStream stream(archive_.get(), member, path_);
  if (verify || member.deflated) {
    stream.discard(offset);
  } else {
    stream.seek(offset);
  }
  stream.read(bytes);
  if (!verify) return;
  stream.discard(member.size - offset - bytes.size());
  stream.expect_end();
  verified_.insert(member.index);
}

}  // namespace mezzo::io
