#include "mezzo/io/tokenizer.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "io/text/token_model.h"
#include "io/text/tokenizer_files.h"
#include "io/text/wordpiece.h"
#include "io/text/wordpiece_loader.h"

namespace mezzo {
namespace {

// How many ids of text fit beside `special_count` special ones.
size_t room_for_text(int64_t max_length, size_t special_count) {
  if (max_length == 0) return SIZE_MAX;
  if (std::cmp_less(max_length, special_count)) {
    fail("a maximum length of {} has no room for the {} special tokens; raise it", max_length,
         special_count);
  }
  return max_length - special_count;
}

// Transformers' `longest_first`: the shorter text keeps up to half the room, rounded down, and the
// longer has the rest. Of two equals, the second counts as longer.
std::pair<size_t, size_t> share_room(size_t first, size_t second, size_t room) {
  const size_t shorter = std::min({first, second, room / 2});
  const size_t longer = std::min(std::max(first, second), room - shorter);
  return first > second ? std::pair(longer, shorter) : std::pair(shorter, longer);
}

void append(std::vector<int32_t>& ids, std::span<const int32_t> more) {
  ids.insert(ids.end(), more.begin(), more.end());
}

// Appends the first `kept` ids of a text, and the special ids that end it.
void append_text(Encoding& encoding, std::span<const int32_t> text, size_t kept,
                 const SpecialIds& special) {
  encoding.truncated = encoding.truncated || kept < text.size();
  append(encoding.ids, text.first(kept));
  append(encoding.ids, special.end);
}

}  // namespace

struct Tokenizer::Impl {
  TokenizerFiles files;
  std::unique_ptr<const TokenModel> model;
};

Tokenizer::Tokenizer(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Tokenizer Tokenizer::from_pretrained(const std::string& name_or_path) {
  TokenizerFiles files(name_or_path);
  auto model = std::make_unique<const WordPiece>(load_wordpiece(files));
  return Tokenizer(std::make_shared<const Impl>(Impl{std::move(files), std::move(model)}));
}

Encoding Tokenizer::encode(std::string_view text, int64_t max_length) const {
  const SpecialIds& special = impl_->model->special_ids();
  const size_t room = room_for_text(max_length, special.start.size() + special.end.size());
  const std::vector<int32_t> ids = impl_->model->tokenize(text);

  Encoding encoding{.ids = special.start};
  append_text(encoding, ids, std::min(ids.size(), room), special);
  return encoding;
}

Encoding Tokenizer::encode(std::string_view text, std::string_view text_pair,
                           int64_t max_length) const {
  const SpecialIds& special = impl_->model->special_ids();
  const size_t room = room_for_text(max_length, special.start.size() + 2 * special.end.size());
  const std::vector<int32_t> first = impl_->model->tokenize(text);
  const std::vector<int32_t> second = impl_->model->tokenize(text_pair);
  const auto [first_kept, second_kept] = share_room(first.size(), second.size(), room);

  Encoding encoding{.ids = special.start};
  append_text(encoding, first, first_kept, special);
  encoding.type_ids.resize(encoding.ids.size(), 0);
  append_text(encoding, second, second_kept, special);
  encoding.type_ids.resize(encoding.ids.size(), 1);
  return encoding;
}

int64_t Tokenizer::vocab_size() const {
  return impl_->model->vocab_size();
}

void Tokenizer::save_pretrained(const std::filesystem::path& folder) const {
  impl_->files.save(folder);
}

}  // namespace mezzo
