#include "mezzo/io/tokenizer.h"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "io/tokenizers/loading/loaded_tokenizer.h"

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

const tokenizers::Frame& pair_frame(const tokenizers::LoadedTokenizer& tokenizer) {
  if (!tokenizer.pair) {
    fail("{}: a pair template that does not start and end like the single one is not implemented",
         tokenizer.pipeline.origin);
  }
  return *tokenizer.pair;
}

}  // namespace

struct Tokenizer::Impl : tokenizers::LoadedTokenizer {
  explicit Impl(LoadedTokenizer loaded) : LoadedTokenizer(std::move(loaded)) {}

  mutable std::once_flag has_reloaded;
  mutable std::shared_ptr<const Impl> for_words;
};

Tokenizer::Tokenizer(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Tokenizer Tokenizer::from_pretrained(const std::string& name_or_path) {
  return Tokenizer(std::make_shared<const Impl>(tokenizers::load_tokenizer(name_or_path)));
}

std::vector<int32_t> Tokenizer::tokenize(std::string_view text) const {
  return impl_->pipeline.run(text, {.lower = lowers_}).ids;
}

Tokens Tokenizer::tokenize_with_offsets(std::string_view text) const {
  return impl_->pipeline.run(text, {.lower = lowers_, .offsets = true});
}

Encoding Tokenizer::wrap(std::span<const int32_t> ids) const {
  return impl_->single.wrap(ids, {}, impl_->gives_type_ids);
}

Encoding Tokenizer::wrap(std::span<const int32_t> first, std::span<const int32_t> second) const {
  return pair_frame(*impl_).wrap(first, second, impl_->gives_type_ids);
}

Encoding Tokenizer::encode(std::string_view text, int64_t max_length) const {
  const size_t room = room_for_text(max_length, impl_->single.size());
  const std::vector<int32_t> ids = tokenize(text);

  Encoding encoding = wrap(std::span(ids).first(std::min(ids.size(), room)));
  encoding.truncated = ids.size() > room;
  return encoding;
}

Encoding Tokenizer::encode(std::string_view text, std::string_view text_pair,
                           int64_t max_length) const {
  const size_t room = room_for_text(max_length, pair_frame(*impl_).size());
  const std::vector<int32_t> first = tokenize(text);
  const std::vector<int32_t> second = tokenize(text_pair);
  const auto [first_kept, second_kept] = share_room(first.size(), second.size(), room);

  Encoding encoding =
      wrap(std::span(first).first(first_kept), std::span(second).first(second_kept));
  encoding.truncated = first.size() + second.size() > room;
  return encoding;
}

int64_t Tokenizer::prefix_length(std::string_view prefix) const {
  return prefix.empty() ? 0 : impl_->special.before + std::ssize(tokenize(prefix));
}

Tokenizer Tokenizer::lowering() const {
  Tokenizer copy = *this;
  copy.lowers_ = true;
  return copy;
}

Tokenizer Tokenizer::for_words() const {
  Tokenizer copy = *this;
  if (!impl_->lacks_prefix_space) return copy;
  std::call_once(impl_->has_reloaded, [&] {
    impl_->for_words =
        std::make_shared<const Impl>(tokenizers::reload_with_prefix_space(impl_->files));
  });
  copy.impl_ = impl_->for_words;
  return copy;
}

std::string Tokenizer::fingerprint() const {
  return impl_->files.checksum() + (lowers_ ? "-lowering" : "");
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  std::vector<std::string_view> pieces;
  for (const int32_t id : ids) {
    const auto piece = impl_->texts.find(id);
    if (piece != impl_->texts.end()) pieces.emplace_back(piece->second);
  }
  std::string text = impl_->decoder(pieces);
  return impl_->closes_up_spaces ? tokenizers::close_up_spaces(std::move(text)) : text;
}

const SpecialTokens& Tokenizer::special_tokens() const {
  return impl_->special;
}

int64_t Tokenizer::vocab_size() const {
  return impl_->vocab_size;
}

std::optional<int64_t> Tokenizer::model_max_length() const {
  return impl_->max_length;
}

void Tokenizer::save_pretrained(const std::filesystem::path& folder, int64_t max_length) const {
  tokenizers::TokenizerFiles files = impl_->files;
  if (max_length > 0) files.set("model_max_length", max_length);
  files.save(folder);
}

}  // namespace mezzo
