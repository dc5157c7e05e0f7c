#include "io/text/streams/text_stream.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

// Brackets must lead to a string, since a row of a table may start with "[deleted]".
bool holds_json(const std::filesystem::path& path, std::string_view content) {
  const auto starts_with_any = [](std::string_view text, std::string_view characters) {
    return trim(text).find_first_of(characters) == 0;
  };
  content = trim(content);
  const std::string extension = io::format_extension(path);
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") {
    // A comment above the JSON is an error in it, and does not make the file a table.
    return starts_with_any(content, "{[\"") || content.find("\n{") != std::string_view::npos;
  }
  if (content == "[]") return true;
  return starts_with_any(content, "{[") &&
         content.find_first_not_of("{[ \t\n") == content.find('"');
}

}  // namespace

TextStream::TextStream(DataFile file, io::ByteStream bytes, const limits::Limit& line_bytes)
    : file_(std::move(file)), bytes_(std::move(bytes)), line_bytes_(line_bytes) {
  do {
    read_to(kPieceBytes);
  } while (!has_ended_ && text_.size() < kPieceBytes &&
           trim(text_.substr(0, end_of_lines(text_))).empty());
  is_json_ = holds_json(file_.path, text_);
}

// Reads once, and then until it has so many bytes or the input pauses.
void TextStream::read_to(size_t bytes) {
  // The first piece waits longer, since the more it has, the better it shows its columns.
  const std::chrono::milliseconds pause(has_given_piece_ ? 1 : 200);
  while (!has_ended_) {
    const std::string_view chunk = bytes_.next();
    if (!decoder_) decoder_.emplace(file_, chunk);
    has_ended_ = chunk.empty();
    has_ended_ ? decoder_->finish(text_) : decoder_->append(chunk, text_);
    if (!meter_) meter_.emplace(file_.path.string(), holds_json(file_.path, text_), line_bytes_);
    meter_->measure(text_);
    if (text_.size() >= bytes || bytes_.pauses_for(pause)) return;
  }
}

std::string_view TextStream::start() const {
  const size_t end = end_of_lines(text_);
  return std::string_view(text_).substr(0, end > 0 ? end : text_.size());
}

bool TextStream::is_blank() const {
  return has_ended_ && trim(text_).empty();
}

std::optional<TextPiece> TextStream::take(const RecordEnd& end_of) {
  if (has_ended_ && text_.empty()) return std::nullopt;
  if (has_given_piece_) read_to(kPieceBytes);
  size_t end = 0;
  while (!has_ended_ && (end = end_of(text_)) == 0) read_to(2 * text_.size());
  if (has_ended_) end = text_.size();
  TextPiece piece{std::exchange(text_, text_.substr(end)), line_, has_ended_};
  piece.text.resize(end);
  line_ += std::ranges::count(piece.text, '\n');
  if (meter_) meter_->drop(end, line_);
  has_given_piece_ = true;
  return piece;
}

std::string TextStream::take_all() {
  return take([](std::string_view) { return 0; }).value_or(TextPiece()).text;
}

}  // namespace mezzo
