#include "io/tokenizers/steps/decoders.h"

#include "io/strings/string_utils.h"

namespace mezzo::tokenizers {

std::string join_with_spaces(std::span<const std::string_view> pieces) {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) text.append(i == 0 ? "" : " ").append(pieces[i]);
  return text;
}

// It tidies each piece on its own, whatever clean_up_tokenization_spaces says.
std::string WordPieceDecoder::operator()(std::span<const std::string_view> pieces) const {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const bool continues = i > 0 && pieces[i].starts_with(continuation);
    std::string spaced = i == 0 || continues ? "" : " ";
    spaced += pieces[i].substr(continues ? continuation.size() : 0);
    text += cleanup ? close_up_spaces(replace_all(spaced, " do not", " don't")) : spaced;
  }
  return text;
}

std::string MetaspaceDecoder::operator()(std::span<const std::string_view> pieces) const {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) {
    text += replace_all(pieces[i], marker, i == 0 && prefixed ? "" : " ");
  }
  return text;
}

std::string close_up_spaces(std::string text) {
  for (const std::string_view spaced :
       {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    text = replace_all(text, spaced, replace_all(spaced, " ", ""));
  }
  return text;
}

}  // namespace mezzo::tokenizers
