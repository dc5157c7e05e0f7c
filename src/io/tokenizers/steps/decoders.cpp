#include "io/tokenizers/steps/decoders.h"

namespace mezzo::tokenizers {
namespace {

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  result.append(text);
  return result;
}

}  // namespace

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
