#include "io/tokenizers/pipeline.h"

#include <utility>

#include "io/limits.h"
#include "io/strings/string_utils.h"

namespace mezzo::tokenizers {
namespace {

bool is_all_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const unsigned char byte : text) bits |= byte;
  return is_ascii(bits);
}

// Each byte that is not UTF-8 becomes U+FFFD.
TextBuffer read_original(std::string_view text, bool aligned) {
  if (aligned) limits::kAlignedTextBytes.check(text.size(), "a text");
  TextBuffer result(aligned);
  for (std::string_view rest = text; !rest.empty();) {
    const auto begin = static_cast<int32_t>(text.size() - rest.size());
    const char32_t c = pop_code_point(rest).value_or(kReplacementCharacter);
    result.append(c, {begin, static_cast<int32_t>(text.size() - rest.size())});
  }
  return result;
}

// The result lies in `storage`, unless there is no normalizer.
TextView apply_normalizers(const Pipeline& pipeline, TextView text, TextBuffer& storage) {
  const size_t size = text.size();
  for (const Normalizer& normalizer : pipeline.normalizers) {
    if (text.empty()) break;
    storage = normalizer(text);
    text = storage.view();
    limits::kTextGrowth.check(text.size() / size, pipeline.origin);
  }
  return text;
}

// One text's way through a pipeline.
class Run {
 public:
  Run(const Pipeline& pipeline, std::string_view original, RunOptions options)
      : pipeline_(pipeline), original_(original), options_(options) {}

  Tokens tokens() && {
    constexpr size_t kUsualTokenBytes = 4;
    tokens_.ids.reserve(original_.size() / kUsualTokenBytes);
    const bool aligned = options_.offsets || pipeline_.needs_origins;
    if (!aligned && (is_all_ascii(original_) || is_utf8(original_))) {
      add_original({original_});
    } else {
      add_original(read_original(original_, aligned).view());
    }
    return std::move(tokens_);
  }

 private:
  void split_around(const TokenFinder& added_tokens, TextView text, const auto& add_text) {
    const auto add_whole = [&](int32_t id, TextView token) {
      add_token(id, token);
      ++word_;
    };
    added_tokens.split(text, add_whole, add_text);
  }

  void add_original(TextView text) {
    split_around(pipeline_.raw_tokens, text, [&](TextView raw) {
      TextBuffer storage = options_.lower ? lower_case(raw) : TextBuffer(false);
      if (options_.lower) raw = storage.view();
      split_around(pipeline_.normalized_tokens, apply_normalizers(pipeline_, raw, storage),
                   [&](TextView normalized) { pre_tokenize(normalized, 0); });
    });
  }

  void pre_tokenize(TextView text, size_t step) {
    if (step == pipeline_.pre_tokenizers.size()) {
      add_word(text);
    } else {
      pipeline_.pre_tokenizers[step](text,
                                     [this, step](TextView word) { pre_tokenize(word, step + 1); });
    }
  }

  void add_word(TextView word) {
    cuts_.clear();
    pipeline_.model->cut(word.bytes, cuts_);
    size_t begin = 0;
    for (const Cut& piece : cuts_) {
      add_token(piece.id, word.slice(begin, begin + piece.length));
      begin += piece.length;
    }
    ++word_;
  }

  void add_token(int32_t id, TextView token) {
    tokens_.ids.push_back(id);
    if (options_.offsets) add_offsets(token);
  }

  void add_offsets(TextView token) {
    TextSpan span{token.origin(0).begin, token.origin(token.size() - 1).end};
    for (const OffsetTrim& trim : pipeline_.trims) {
      span = trim(span, token.bytes, /*first=*/tokens_.spans.empty(), original_);
    }
    tokens_.spans.push_back(span);
    tokens_.words.push_back(word_);
  }

  const Pipeline& pipeline_;
  std::string_view original_;
  RunOptions options_;
  Tokens tokens_;
  std::vector<Cut> cuts_;  // Of the current word.
  int32_t word_ = 0;
};

}  // namespace

std::string Pipeline::normalize(std::string_view utf8) const {
  TextBuffer storage(false);
  return std::string(apply_normalizers(*this, {utf8}, storage).bytes);
}

Tokens Pipeline::run(std::string_view text, RunOptions options) const {
  return Run(*this, text, options).tokens();
}

}  // namespace mezzo::tokenizers
