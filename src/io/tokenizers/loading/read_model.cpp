#include <utility>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/step_readers.h"
#include "io/tokenizers/models/bpe.h"
#include "io/tokenizers/models/unigram.h"
#include "io/tokenizers/models/wordpiece.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

void require_off(const json& model, const char* key, const JsonDocument& file) {
  const json& value = member(model, key);
  for (const json& off : {json(), json(false), json(0), json("")}) {
    if (value == off) return;
  }
  file.refuse(key, value);
}

int32_t find_unknown(const json& token, const Vocabulary& vocabulary) {
  const std::string text = token.get<std::string>();
  if (const std::optional<int32_t> id = vocabulary.find(text)) return *id;
  fail("{} has no {} for unknown words; it is damaged or belongs to another tokenizer",
       vocabulary.origin, excerpt(text));
}

std::unique_ptr<const TokenModel> read_wordpiece(const json& model, const Vocabulary& vocabulary) {
  return std::make_unique<const WordPiece>(vocabulary.pieces,
                                           model.at("continuing_subword_prefix").get<std::string>(),
                                           model.at("max_input_chars_per_word").get<size_t>(),
                                           find_unknown(model.at("unk_token"), vocabulary));
}

std::unique_ptr<const TokenModel> read_unigram(const json& model, const Vocabulary& vocabulary,
                                               const JsonDocument& file) {
  require_off(model, "byte_fallback", file);
  if (member(model, "unk_id").is_null()) file.refuse("unk_id", nullptr);
  const int32_t unknown = file.to_id(model["unk_id"]);
  if (std::cmp_greater_equal(unknown, vocabulary.pieces.size())) {
    fail("{} is damaged: it has only {} pieces", vocabulary.origin, vocabulary.pieces.size());
  }
  return std::make_unique<const Unigram>(vocabulary.pieces, unknown);
}

std::unique_ptr<const TokenModel> read_bpe(const json& model, const Vocabulary& vocabulary,
                                           const JsonDocument& file) {
  for (const char* key :
       {"byte_fallback", "continuing_subword_prefix", "dropout", "end_of_word_suffix"}) {
    require_off(model, key, file);
  }
  BpeOptions options{.fuse_unknown = model.value("fuse_unk", false),
                     .whole_words_first = model.value("ignore_merges", false)};
  if (const json& unknown = member(model, "unk_token"); !unknown.is_null()) {
    options.unknown_id = find_unknown(unknown, vocabulary);
  }
  return std::make_unique<const Bpe>(vocabulary.pieces, vocabulary.merges, options);
}

}  // namespace

// `read_vocabulary` has refused any other type.
std::unique_ptr<const TokenModel> read_model(const JsonDocument& file,
                                             const Vocabulary& vocabulary) {
  return file.read([&](const json& object) {
    const std::string type = model_type_of(object);
    const json& model = object["model"];
    if (type == "WordPiece") return read_wordpiece(model, vocabulary);
    return type == "Unigram" ? read_unigram(model, vocabulary, file)
                             : read_bpe(model, vocabulary, file);
  });
}

}  // namespace mezzo::tokenizers
