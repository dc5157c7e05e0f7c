#include "mezzo/io/tokenizer.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "io/tokenizers/steps/added_tokens.h"
#include "io/tokenizers/text/characters.h"
#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/model_inputs.h"
#include "io/tokenizers/steps/spacing.h"
#include "io/tokenizers/loading/token_meter.h"
#include "io/tokenizers/loading/tokenizer_files.h"
#include "io/tokenizers/loading/unigram_loader.h"
#include "io/tokenizers/loading/wordpiece_loader.h"

namespace mezzo {
namespace {

using tokenizers::Frame;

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

// Leaves the type ids empty for as long as all are 0.
void append(Encoding& encoding, std::span<const int32_t> ids, int32_t type) {
  if (type != 0 || !encoding.type_ids.empty()) {
    encoding.type_ids.resize(encoding.ids.size(), 0);
    encoding.type_ids.resize(encoding.ids.size() + ids.size(), type);
  }
  encoding.ids.insert(encoding.ids.end(), ids.begin(), ids.end());
}

}  // namespace

struct Tokenizer::Impl {
  explicit Impl(const std::string& name_or_path);

  tokenizers::TokenizerFiles files;
  std::unique_ptr<const tokenizers::TokenModel> model;
  tokenizers::TokenFinder raw_tokens;
  tokenizers::TokenFinder normalized_tokens;
  Frame frame;
  SpecialTokens special;
  std::unordered_map<int32_t, std::string> texts;  // Of the ids that decoding keeps.
  bool close_up_spaces = false;
  int64_t vocab_size = 0;
  std::optional<int64_t> max_length;
};

Tokenizer::Impl::Impl(const std::string& name_or_path) : files(name_or_path) {
  const tokenizers::JsonDocument config(files, tokenizers::kTokenizerConfig);
  const tokenizers::JsonDocument pipeline(files, tokenizers::kTokenizerJson);
  config.expect("/truncation_side", "right");
  config.expect("/split_special_tokens", false);
  config.expect("/fast_tokenizer_files", nullptr);
  pipeline.expect("/truncation/direction", "Right");
  close_up_spaces = config.flag("clean_up_tokenization_spaces", false);

  tokenizers::TokenizerSpec spec = files.kind() == tokenizers::TokenizerKind::t5
                                       ? load_unigram(files, config, pipeline)
                                       : load_wordpiece(files, config, pipeline);
  model = std::move(spec.model);
  frame = std::move(spec.frame);
  if (!files.has_type_ids()) frame.start_type = frame.pair_type = 0;
  max_length = config.read([&](const nlohmann::json& settings) {
    return tokenizers::read_model_max_length(settings, config.origin());
  });
  special = {.before = std::ssize(frame.start),
             .after = std::ssize(frame.end),
             .mask = spec.tokens.find("mask_token"),
             .unknown = spec.tokens.find("unk_token"),
             .all = spec.tokens.special};

  for (tokenizers::Piece& piece : spec.pieces) {
    texts[piece.id] = std::move(piece.text);
    vocab_size = std::max(vocab_size, int64_t{piece.id} + 1);
  }
  tokenizers::TokenMeter meter("the added tokens of " + name_or_path);
  for (const tokenizers::AddedToken& token : spec.tokens.added) {
    limits::kTokenBytes.check(token.content.size(), meter.origin());
    const std::string pattern = token.normalized ? model->normalize(token.content) : token.content;
    meter.add(pattern);
    (token.normalized ? normalized_tokens : raw_tokens).insert(pattern, token);
    if (token.special) {
      texts.erase(token.id);
    } else {
      texts[token.id] = token.content;
    }
    vocab_size = std::max(vocab_size, int64_t{token.id} + 1);
  }
}

Tokenizer::Tokenizer(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Tokenizer Tokenizer::from_pretrained(const std::string& name_or_path) {
  return Tokenizer(std::make_shared<const Impl>(name_or_path));
}

std::vector<int32_t> Tokenizer::tokenize(std::string_view text) const {
  std::vector<int32_t> ids;
  impl_->raw_tokens.split(text, ids, [&](std::string_view raw) {
    impl_->normalized_tokens.split(
        lowers_ ? impl_->model->normalize(tokenizers::to_lower_case(raw))
                : impl_->model->normalize(raw),
        ids, [&](std::string_view normalized) { impl_->model->append_ids(normalized, ids); });
  });
  return ids;
}

Encoding Tokenizer::wrap(std::span<const int32_t> ids) const {
  const Frame& frame = impl_->frame;
  Encoding encoding;
  append(encoding, frame.start, frame.start_type);
  append(encoding, ids, 0);
  append(encoding, frame.end, 0);
  return encoding;
}

Encoding Tokenizer::encode(std::string_view text, int64_t max_length) const {
  const Frame& frame = impl_->frame;
  const size_t room = room_for_text(max_length, frame.start.size() + frame.end.size());
  const std::vector<int32_t> ids = tokenize(text);

  Encoding encoding = wrap(std::span(ids).first(std::min(ids.size(), room)));
  encoding.truncated = ids.size() > room;
  return encoding;
}

Encoding Tokenizer::encode(std::string_view text, std::string_view text_pair,
                           int64_t max_length) const {
  const Frame& frame = impl_->frame;
  const size_t room = room_for_text(max_length, frame.start.size() + 2 * frame.end.size());
  const std::vector<int32_t> first = tokenize(text);
  const std::vector<int32_t> second = tokenize(text_pair);
  const auto [first_kept, second_kept] = share_room(first.size(), second.size(), room);

  Encoding encoding = wrap(std::span(first).first(first_kept));
  append(encoding, std::span(second).first(second_kept), frame.pair_type);
  append(encoding, frame.end, frame.pair_type);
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

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  std::string text;
  bool first = true;
  for (const int32_t id : ids) {
    const auto piece = impl_->texts.find(id);
    if (piece == impl_->texts.end()) continue;
    impl_->model->append_text(piece->second, std::exchange(first, false), text);
  }
  return impl_->close_up_spaces ? tokenizers::close_up_spaces(std::move(text)) : text;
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
