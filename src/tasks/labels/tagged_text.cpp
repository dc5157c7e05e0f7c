#include "tasks/labels/tagged_text.h"

#include <numeric>
#include <string_view>

#include <nlohmann/json.hpp>

#include "io/strings/string_utils.h"
#include "io/strings/word_splitting.h"
#include "metrics/tag.h"
#include "mezzo/metrics/entities.h"

namespace mezzo::tasks {

TaggedText::TaggedText(const TaggedSentence& sentence) : text_(sentence.text) {
  const bool is_raw = !text_.empty();
  size_t end = 0;
  for (size_t owner = 0; owner < sentence.words.size(); ++owner) {
    const std::string& word = sentence.words[owner];
    if (!is_raw) text_.append(owner > 0 ? " " : "").append(word);
    const size_t begin = is_raw ? text_.find(word, end) : text_.size() - word.size();
    end = begin + word.size();
    std::vector<std::string_view> parts;
    if (is_raw) parts = split_words_and_marks(word);
    if (parts.empty()) parts.emplace_back(word);
    for (const std::string_view part : parts) {
      const size_t first = begin + (part.data() - word.data());
      words_.push_back({first, first + part.size(), owner});
    }
  }
}

std::vector<std::string> TaggedText::words() const {
  std::vector<std::string> all;
  all.reserve(words_.size());
  for (const Word& word : words_) all.push_back(text_.substr(word.begin, word.end - word.begin));
  return all;
}

nlohmann::ordered_json TaggedText::prediction(const std::vector<std::string>& tags,
                                              std::span<const double> scores) const {
  // A word of several parts takes the first tag that is in an entity.
  std::vector<std::string> by_owner;
  for (size_t i = 0; i < words_.size(); ++i) {
    if (words_[i].owner == by_owner.size()) by_owner.push_back(tags[i]);
    if (metrics::parse_tag(by_owner.back()).prefix == 'O') by_owner.back() = tags[i];
  }
  nlohmann::ordered_json entities = nlohmann::ordered_json::array();
  const std::string_view text = text_;
  size_t counted = 0;
  int64_t start = 0;
  for (const auto& [type, first, end] : metrics::entity_spans(tags)) {
    const size_t begin = words_[first].begin;
    const std::string_view own = text.substr(begin, words_[end - 1].end - begin);
    start += count_code_points(text.substr(counted, begin - counted));
    counted = begin;
    const double sum = std::accumulate(scores.begin() + first, scores.begin() + end, 0.0);
    entities.push_back({{"text", own},
                        {"type", type},
                        {"score", sum / static_cast<double>(end - first)},
                        {"start", start},
                        {"end", start + count_code_points(own)}});
  }
  return {{"tags", by_owner}, {"entities", entities}};
}

}  // namespace mezzo::tasks
