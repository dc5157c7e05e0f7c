#include "io/files/byte_stream.h"

#include <poll.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <format>
#include <new>
#include <span>
#include <utility>

#include "base/letter_case.h"
#include "io/files/damage.h"
#include "io/limits.h"

namespace mezzo::io {

class Unpacker {
 public:
  struct Step {
    size_t written = 0;
    const char* fault = nullptr;
  };

  virtual ~Unpacker() = default;

  // Removes from `input` what it has used.
  virtual Step unpack(std::string_view& input, std::span<char> output) = 0;

  // Whether the input could end here. Files may be joined, so more can follow.
  bool is_whole = false;
};

namespace {

class Gzip final : public Unpacker {
 public:
  static constexpr std::string_view kStart = "\x1F\x8B";

  Gzip() {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() override { inflateEnd(&stream_); }

  Step unpack(std::string_view& input, std::span<char> output) override {
    if (is_whole && input.empty()) return {};
    if (is_whole) inflateReset(&stream_);
    stream_.avail_in = input.size();
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_out = output.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    is_whole = status == Z_STREAM_END;
    const bool failed = status != Z_OK && status != Z_BUF_ERROR && !is_whole;
    const char* fault = stream_.msg != nullptr ? stream_.msg : zError(status);
    return {output.size() - stream_.avail_out, failed ? fault : nullptr};
  }

 private:
  z_stream stream_{};
};

class Zstd final : public Unpacker {
 public:
  // pzstd opens with a frame that holds no data.
  static bool opens(std::string_view bytes) {
    return bytes.starts_with("\x28\xB5\x2F\xFD") || bytes.starts_with("\x50\x2A\x4D\x18");
  }

  Zstd() {
    if (!context_) throw std::bad_alloc();
  }

  Step unpack(std::string_view& input, std::span<char> output) override {
    if (is_whole && input.empty()) return {};
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    is_whole = status == 0;
    return {to.pos, ZSTD_isError(status) != 0 ? ZSTD_getErrorName(status) : nullptr};
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

ByteStream::ByteStream(const std::filesystem::path& path)
    : path_(path),
      file_(path == kStandardInput ? Descriptor(dup(STDIN_FILENO)) : open_to_read(path)),
      read_(kChunkBytes) {
  refill();
  if (starts_with(Gzip::kStart)) unpacker_ = std::make_unique<Gzip>();
  if (Zstd::opens(input_)) unpacker_ = std::make_unique<Zstd>();
  if (unpacker_) unpacked_.resize(kChunkBytes);
}

ByteStream::ByteStream(ByteStream&& other) noexcept = default;
ByteStream::~ByteStream() = default;

bool ByteStream::refill() {
  if (!has_ended_) input_ = read_chunk(file_, path_, read_, /*fills=*/path_ != kStandardInput);
  bytes_read_ += input_.size();
  has_ended_ = input_.empty();
  return !has_ended_;
}

std::string_view ByteStream::next() {
  if (unpacker_) return unpack();
  if (input_.empty()) refill();
  return std::exchange(input_, {});
}

std::string_view ByteStream::unpack() {
  while (may_hold_output_ || !input_.empty() || refill()) {
    const auto [written, fault] = unpacker_->unpack(input_, unpacked_);
    const uint64_t place = bytes_read_ - input_.size();
    if (fault != nullptr)
      fail_damaged(path_.native(), std::format("{}, near byte {}", fault, place));
    may_hold_output_ = written == unpacked_.size();
    bytes_unpacked_ += written;
    if (bytes_unpacked_ > limits::kSmallUnpackedBytes) {
      limits::kDataExpansion.check(bytes_unpacked_ / place, path_.native());
    }
    if (written > 0) return {unpacked_.data(), written};
  }
  if (!unpacker_->is_whole) {
    fail_damaged(path_.native(), std::format("it is cut off after {} bytes", bytes_read_));
  }
  return {};
}

bool ByteStream::pauses_for(std::chrono::milliseconds time) const {
  if (path_ != kStandardInput || has_ended_ || !input_.empty() || may_hold_output_) return false;
  pollfd wanted{.fd = file_.get(), .events = POLLIN};
  return poll(&wanted, 1, static_cast<int>(time.count())) == 0;
}

std::string format_extension(const std::filesystem::path& path) {
  const std::string last = ascii_lower(path.extension().string());
  const bool is_packed = last == ".gz" || last == ".zst" || last == ".zstd";
  return is_packed ? ascii_lower(path.stem().extension().string()) : last;
}

}  // namespace mezzo::io
