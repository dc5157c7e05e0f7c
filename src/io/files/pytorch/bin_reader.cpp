// The zip holds, in a folder of any name, data.pkl, a member data/<key> for each storage, and
// perhaps the byte order.
//
// The older form is five pickles: a magic number, a version, facts about the machine, the state
// dict, and the storages' keys. The storages follow in that order, each after its number of
// elements (8 bytes), and always little-endian.
#include "io/files/pytorch/bin_reader.h"

#include <algorithm>
#include <format>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/pytorch/pickle.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

constexpr std::string_view kZipMagic = "PK\x03\x04";
constexpr std::string_view kOlderMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr std::uint64_t kMagicWithinBytes = 24;  // its place depends on the pickle protocol
constexpr std::int64_t kOlderVersion = 1001;
constexpr std::string_view kPickleName = "data.pkl";

bool no_global(std::string_view /*name*/) {
  return false;
}

// With its slash.
std::string record_folder(const ZipArchive& zip, std::string_view file) {
  for (const auto& [name, member] : zip.members()) {
    const std::size_t folder_length = name.find('/') + 1;  // 0 if there is none
    if (name.substr(folder_length) == kPickleName) return name.substr(0, folder_length);
  }
  fail("{} is a zip with no {}, so torch.save did not write it: unpack it, if it holds the model",
       file, kPickleName);
}

std::string read_record(const ZipArchive& zip, const ZipArchive::Member& member,
                        std::string_view file) {
  limits::kPickleBytes.check(member.size, file);
  std::string bytes(member.size, '\0');
  zip.read(member, 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

bool is_contiguous(const StridedTensor& tensor) {
  std::int64_t expected = 1;
  for (std::size_t i = tensor.shape.size(); i-- > 0;) {
    if (tensor.shape[i] > 1 && tensor.strides[i] != expected) return false;
    expected *= tensor.shape[i];
  }
  return true;
}

// Copies what the dimensions from `axis` on select, and returns the end of the copy.
std::byte* gather(const StridedTensor& tensor, std::size_t axis, std::int64_t width,
                  const std::byte* source, std::byte* destination) {
  if (axis == tensor.shape.size()) return std::copy_n(source, width, destination);
  for (std::int64_t i = 0; i < tensor.shape[axis]; ++i) {
    destination =
        gather(tensor, axis + 1, width, source + i * tensor.strides[axis] * width, destination);
  }
  return destination;
}

}  // namespace

BinReader::BinReader(std::filesystem::path path) : file_(std::move(path)) {
  reject_git_lfs_pointer(file_);
  const std::string head = file_.head(kMagicWithinBytes);
  if (head.starts_with(kZipMagic)) {
    open_zip();
  } else if (head.find(kOlderMagic) != std::string::npos) {
    open_older_form();
  } else {
    fail("{} ({} bytes) does not begin as torch.save's files do: copy or download it again",
         file_.path().string(), file_.size());
  }
}

void BinReader::open_zip() {
  const std::string file = file_.path();
  const ZipArchive& zip = zip_.emplace(file_);
  const auto& members = zip.members();
  const std::string folder = record_folder(zip, file);
  storage_folder_ = folder + "data/";

  if (const auto record = members.find(folder + "byteorder"); record != members.end()) {
    const std::string order = read_record(zip, record->second, file);
    big_endian_ = order == "big";
    if (!big_endian_ && order != "little") fail_damaged(file, "its byte order is unknown");
  }

  std::istringstream pickle(read_record(zip, members.at(folder + std::string(kPickleName)), file));
  state_ = read_state_dict(pickle, file);
  for (const auto& [key, size] : state_.storages) {
    const auto member = members.find(storage_folder_ + key);
    if (member == members.end() || member->second.size != size.bytes) {
      fail_damaged(file,
                   std::format("it has no storage {} of {} bytes", printable(key), size.bytes));
    }
  }
}

void BinReader::open_older_form() {
  const std::string file = file_.path();
  std::ifstream input(file, std::ios::binary);
  const auto next_integer = [&] { return Pickle(input, file, no_global).root().integer; };
  next_integer();  // the magic number
  if (next_integer() != kOlderVersion) fail_damaged(file, "its version is unknown");
  next_integer();  // the machine
  state_ = read_state_dict(input, file);
  const Pickle keys(input, file, no_global);

  std::uint64_t offset = input.tellg();
  for (const Pickled* key : keys.root().items) {
    const std::string subject = "storage " + printable(key->text);
    const auto storage = state_.storages.find(key->text);
    if (storage == state_.storages.end()) fail_damaged(file, subject + " belongs to no tensor");
    const StorageSize& size = storage->second;
    std::uint64_t elements = 0;
    if (offset + sizeof(elements) + size.bytes > file_.size()) {
      fail_damaged(file, subject + " is cut short");
    }
    file_.read(offset, std::as_writable_bytes(std::span(&elements, 1)));
    if (elements != size.elements) fail_damaged(file, subject + " has two sizes");
    storage_offsets_[key->text] = offset + sizeof(elements);
    offset += sizeof(elements) + size.bytes;
  }
  if (storage_offsets_.size() != state_.storages.size()) fail_damaged(file, "a storage is missing");
}

void BinReader::read(const StridedTensor& tensor, std::span<std::byte> destination) const {
  if (byte_count(tensor.dtype, tensor.shape) != destination.size()) {
    throw std::invalid_argument(
        std::format("cannot read a tensor into {} bytes, not its size", destination.size()));
  }
  if (destination.empty()) return;
  const std::int64_t width = element_bytes(tensor.dtype);
  if (is_contiguous(tensor)) {
    read_span(tensor, destination);
  } else {
    std::vector<std::byte> source(tensor.span);
    read_span(tensor, source);
    gather(tensor, 0, width, source.data(), destination.data());
  }
  if (!big_endian_) return;
  for (std::size_t i = 0; i < destination.size(); i += width) {
    std::ranges::reverse(destination.subspan(i, width));
  }
}

void BinReader::read_span(const StridedTensor& tensor, std::span<std::byte> bytes) const {
  if (zip_) {
    zip_->read(zip_->members().at(storage_folder_ + tensor.storage), tensor.offset, bytes);
  } else {
    file_.read(storage_offsets_.at(tensor.storage) + tensor.offset, bytes);
  }
}

}  // namespace mezzo::io
