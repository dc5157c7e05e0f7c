// A TFRecord file of tensorflow.Event messages, whose few fields are encoded here by hand.

#include "train/output/event_file.h"

#include <unistd.h>

#include <bit>
#include <chrono>
#include <cmath>
#include <format>

#include "base/fail.h"
#include "io/files/folders.h"
#include "io/rows/row_bytes.h"
#include "mezzo/core/log.h"

namespace mezzo::train {
namespace {

static_assert(std::endian::native == std::endian::little);

// A field's number times 8, plus its wire type.
constexpr char kWallTime = 0x09;
constexpr char kEventStep = 0x10;
constexpr char kFileVersion = 0x1a;
constexpr char kSummary = 0x2a;
constexpr char kSessionLog = 0x3a;
constexpr char kSummaryValue = 0x0a;
constexpr char kValueTag = 0x0a;
constexpr char kSimpleValue = 0x15;
constexpr std::string_view kSessionStart = "\x08\x01";

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number > 0x7f; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string delimited(char key, std::string_view content) {
  return (key + varint(content.size())).append(content);
}

// Followed by their masked CRC-32C.
std::string with_crc(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82f63b78U);
  }
  return bytes + io::as_bytes(std::rotr(~crc, 15) + 0xa282ead8U);
}

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& folder, int64_t step)
    : path_(folder / std::format("events.out.tfevents.{:.6f}.mezzo.{}", wall_time(), getpid())) {
  io::create_folder(folder);
  stream_.open(path_, std::ios::binary);
  if (!stream_) fail("@logging_dir: cannot write {}", path_.string());
  write(0, delimited(kFileVersion, "brain.Event:2"));
  write(step + 1, delimited(kSessionLog, kSessionStart));
}

void EventFile::add(int64_t step, std::string_view group, const Metrics& values) {
  std::string summary;
  for (const auto& [name, value] : values) {
    if (std::isnan(value)) continue;
    summary += delimited(kSummaryValue, delimited(kValueTag, std::format("{}/{}", group, name)) +
                                            kSimpleValue + io::as_bytes(static_cast<float>(value)));
  }
  write(step, delimited(kSummary, summary));
}

// A run does not end for want of it.
void EventFile::write(int64_t step, const std::string& fields) {
  if (!stream_) return;
  const std::string event =
      kWallTime + io::as_bytes(wall_time()) + kEventStep + varint(step) + fields;
  stream_ << with_crc(io::as_bytes(uint64_t{event.size()})) << with_crc(event) << std::flush;
  if (!stream_)
    log(LogLevel::warning, std::format("cannot write {}, so it ends here", path_.string()));
}

}  // namespace mezzo::train
