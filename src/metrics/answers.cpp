// Rajpurkar et al. 2016 and 2018.
#include "mezzo/metrics/answers.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "io/strings/string_utils.h"
#include "io/strings/word_splitting.h"
#include "metrics/counts.h"
#include "metrics/words.h"

namespace mezzo::metrics {
namespace {

// An article is a whole run of letters and digits, so one beside a curly quote counts too.
Words normalized_words(std::string_view answer) {
  constexpr std::string_view kPunctuation = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
  std::string text = lower_case(answer);
  std::erase_if(text, [&](char c) { return kPunctuation.find(c) != std::string_view::npos; });
  std::string kept;
  std::string run;
  const auto end_run = [&] {
    kept += run == "a" || run == "an" || run == "the" ? " " : run;
    run.clear();
  };
  for (std::string_view rest = text; !rest.empty();) {
    const char32_t c = pop_code_point(rest).value_or(kReplacementCharacter);
    if (!is_letter_or_number(c)) end_run();
    append_utf8(c, is_letter_or_number(c) ? run : kept);
  }
  end_run();
  return split_at_spaces(kept);
}

double f1_of_words(Words actual, Words predicted) {
  if (actual.empty() && predicted.empty()) return 1;
  std::ranges::sort(actual);
  std::ranges::sort(predicted);
  Words shared;
  std::ranges::set_intersection(actual, predicted, std::back_inserter(shared));
  return Matches{static_cast<double>(actual.size()), static_cast<double>(predicted.size()),
                 static_cast<double>(shared.size())}
      .f1();
}

}  // namespace

AnswerScores answers(const std::vector<std::vector<std::string>>& accepted,
                     const std::vector<std::string>& predicted) {
  require_one_each(accepted.size(), "questions", predicted.size());
  if (accepted.empty()) return {kUndefined, kUndefined};
  AnswerScores sums;
  for (size_t i = 0; i < accepted.size(); ++i) {
    std::vector<Words> choices;
    for (const std::string& answer : accepted[i]) choices.push_back(normalized_words(answer));
    std::erase(choices, Words());
    if (choices.empty()) choices.emplace_back();
    const Words words = normalized_words(predicted[i]);
    double best = 0;
    for (const Words& choice : choices) best = std::max(best, f1_of_words(choice, words));
    sums.f1 += best;
    if (std::ranges::count(choices, words) > 0) ++sums.exact_match;
  }
  const auto questions = static_cast<double>(accepted.size());
  return {100 * sums.exact_match / questions, 100 * sums.f1 / questions};
}

}  // namespace mezzo::metrics
