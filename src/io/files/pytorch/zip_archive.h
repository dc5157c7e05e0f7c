#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "io/files/file.h"

struct zip;

namespace mezzo::io {

// Reads the stored or deflated members of a zip file. Damage is an InputError. Not thread-safe.
class ZipArchive {
 public:
  struct Member {
    std::string name;
    std::uint64_t index = 0;
    std::uint64_t size = 0;  // no more than the file could hold
    bool deflated = false;
    bool has_checksum = false;  // torch.save can be told to write none
  };

  explicit ZipArchive(const InputFile& file);

  const std::map<std::string, Member>& members() const { return members_; }

  // Fills `bytes` from `offset` on. The first read of a member passes over all of it, to verify
  // its checksum.
  void read(const Member& member, std::uint64_t offset, std::span<std::byte> bytes) const;

 private:
  std::string path_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::map<std::string, Member> members_;
  mutable std::set<std::uint64_t> verified_;
};

}  // namespace mezzo::io
