// A file is the header's length (8 bytes, little-endian), a JSON header, then the tensors' bytes
// with no gaps.
#include "io/files/safetensors.h"

#include <algorithm>
#include <bit>
#include <format>
#include <optional>
#include <stdexcept>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/json_file.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "tensors are copied as they are stored");

constexpr std::uint64_t kLengthBytes = 8;
constexpr std::string_view kMetadataKey = "__metadata__";

std::string read_header(const InputFile& file) {
  const std::string name = file.path();
  reject_git_lfs_pointer(file);
  if (file.size() < kLengthBytes) {
    fail("{} has only {} bytes: copy or download it again", name, file.size());
  }
  std::uint64_t length = 0;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  limits::kSafetensorsHeaderBytes.check(length, name);
  if (length > file.size() - kLengthBytes) {
    fail("{} is cut short inside its header: copy or download it again", name);
  }
  std::string header(length, '\0');
  file.read(kLengthBytes, std::as_writable_bytes(std::span(header)));
  return header;
}

std::vector<std::int64_t> parse_sizes(const json& tensor, std::string_view key,
                                      std::string_view origin) {
  const auto is_size = [](const json& value) {
    return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
  };
  const auto list = tensor.find(key);
  if (list == tensor.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    fail("{} needs a list of non-negative integers as its {}", origin, key);
  }
  limits::kTensorRank.check(list->size(), origin);
  return list->get<std::vector<std::int64_t>>();
}

Dtype parse_dtype(const json& tensor, std::string_view origin) {
  const auto name = tensor.find("dtype");
  if (name == tensor.end() || !name->is_string()) fail("{} has no dtype", origin);
  if (const std::optional<Dtype> dtype = dtype_named(name->get_ref<const std::string&>()))
    return *dtype;
  fail("{} has the unsupported dtype {}", origin, printable(name->dump()));
}

TensorEntry parse_entry(const json& tensor, std::uint64_t data_start, std::string_view origin) {
  TensorEntry entry{.dtype = parse_dtype(tensor, origin),
                    .shape = parse_sizes(tensor, "shape", origin)};
  const std::vector<std::int64_t> offsets = parse_sizes(tensor, "data_offsets", origin);
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail("{} has data_offsets {}, not a start and an end", origin, json(offsets).dump());
  }
  entry.offset = data_start + offsets[0];
  entry.bytes = offsets[1] - offsets[0];
  if (byte_count(entry.dtype, entry.shape) != entry.bytes) {
    fail("{} has {} bytes, which does not fit {} of shape {}", origin, entry.bytes,
         dtype_name(entry.dtype), json(entry.shape).dump());
  }
  return entry;
}

// The tensors must cover the rest of the file exactly once.
void check_layout(const SafetensorsReader::Entries& entries, std::uint64_t data_start,
                  const InputFile& file) {
  std::multimap<std::pair<std::uint64_t, std::uint64_t>, std::string_view> by_position;
  for (const auto& [name, entry] : entries) {
    by_position.emplace(std::pair(entry.offset, entry.bytes), name);
  }
  const std::string path = file.path();
  std::uint64_t end = data_start;
  for (const auto& [position, name] : by_position) {
    const auto [offset, bytes] = position;
    if (offset != end) {
      fail("{}: tensor {} {} the data before it", path, printable(name),
           offset < end ? "overlaps" : "leaves a gap after");
    }
    end += bytes;
    if (end > file.size()) {
      fail("{} is cut short: tensor {} ends at byte {} of {}. Copy or download it again", path,
           printable(name), end, file.size());
    }
  }
  if (end < file.size()) fail("{} has {} bytes after its last tensor", path, file.size() - end);
}

std::string make_header(std::span<const TensorView* const> tensors) {
  json header = {{kMetadataKey, {{"format", "pt"}}}};
  std::uint64_t offset = 0;
  for (const TensorView* tensor : tensors) {
    if (header.contains(tensor->name)) {
      throw std::invalid_argument(std::format("the tensor name {} is taken", tensor->name));
    }
    const std::uint64_t bytes = tensor->data.size();
    if (byte_count(tensor->dtype, tensor->shape) != bytes) {
      throw std::invalid_argument(
          std::format("tensor {} has {} bytes, which does not fit its shape", tensor->name, bytes));
    }
    header[tensor->name] = {{"dtype", dtype_name(tensor->dtype)},
                            {"shape", tensor->shape},
                            {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  }
  std::string text = header.dump();
  while (text.size() % kLengthBytes != 0) text += ' ';
  return text;
}

}  // namespace

SafetensorsReader::SafetensorsReader(std::filesystem::path path) : file_(std::move(path)) {
  const std::string name = file_.path();
  const std::string text = read_header(file_);
  const json header = parse_json_object(text, "the header of " + name);
  limits::kTensors.check(header.size() - header.count(kMetadataKey), name);

  const std::uint64_t data_start = kLengthBytes + text.size();
  for (const auto& [key, tensor] : header.items()) {
    if (key == kMetadataKey) continue;
    const std::string origin = std::format("{}: tensor {}", name, printable(key));
    limits::kTensorNameBytes.check(key.size(), origin);
    entries_.emplace(key, parse_entry(tensor, data_start, origin));
  }
  check_layout(entries_, data_start, file_);
}

void SafetensorsReader::read(const TensorEntry& entry, std::span<std::byte> destination) const {
  if (destination.size() != entry.bytes) {
    throw std::invalid_argument(std::format("cannot read a tensor of {} bytes into {} bytes",
                                            entry.bytes, destination.size()));
  }
  file_.read(entry.offset, destination);
}

void write_safetensors(const std::filesystem::path& path, std::span<const TensorView> tensors) {
  // Widest elements first, after a padded header: every tensor is aligned for readers that map it.
  std::vector<const TensorView*> ordered;
  ordered.reserve(tensors.size());
  for (const TensorView& tensor : tensors) ordered.push_back(&tensor);
  std::ranges::sort(ordered, {}, [](const TensorView* tensor) {
    return std::pair(-element_bytes(tensor->dtype), std::string_view(tensor->name));
  });

  const std::string header = make_header(ordered);
  const std::uint64_t length = header.size();
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(header);
  for (const TensorView* tensor : ordered) file.write(tensor->data);
  file.commit();
}

}  // namespace mezzo::io
