#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/models/answer_finder.h"

namespace mezzo {
namespace {

// SentencePiece counts the space before a word as part of it.
TextSpan without_spaces(TextSpan span, std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (span.begin < span.end && is_space(text[span.begin])) ++span.begin;
  while (span.begin < span.end && is_space(text[span.end - 1])) --span.end;
  return span;
}

struct Candidate {
  double logit = -std::numeric_limits<double>::infinity();
  FoundAnswer answer{};
};

// `logits` is [1 + the context's tokens, 2], fp64, and starts with those for no answer.
Candidate best_in_window(const AnswerWindow& window, const at::Tensor& logits, int64_t max_length) {
  const auto values = logits.accessor<double, 2>();
  const int64_t tokens = std::ssize(window.spans);
  Candidate best;
  for (int64_t first = 0; first < tokens; ++first) {
    for (int64_t last = first; last < std::min(tokens, first + max_length); ++last) {
      const TextSpan span{window.spans[first].begin, window.spans[last].end};
      const double logit = values[1 + first][0] + values[1 + last][1];
      if (logit > best.logit && span.begin < span.end) best = {logit, {span}};
    }
  }
  return best;
}

}  // namespace

std::vector<AnswerWindow> split_context(const Tokenizer& tokenizer, std::string_view question,
                                        std::string_view context, int64_t max_length,
                                        int64_t stride) {
  const SpecialTokens& special = tokenizer.special_tokens();
  const int64_t usable = max_length - special.before - special.between - special.after;
  if (usable < 2) fail("{} tokens leave no room for a question and its context", max_length);
  if (stride < 0) fail("the stride must be 0 or more, not {}", stride);
  std::vector<int32_t> asked = tokenizer.tokenize(question);
  const bool is_cut = std::ssize(asked) > usable / 2;
  if (is_cut) asked.resize(usable / 2);
  const Tokens tokens = tokenizer.tokenize_with_offsets(context);
  const int64_t total = std::ssize(tokens.ids);
  const int64_t room = usable - std::ssize(asked);
  const int64_t step = room - (stride < room ? stride : room / 2);

  std::vector<AnswerWindow> windows;
  for (int64_t begin = 0, end = -1; end < total; begin += step) {
    end = std::min(begin + room, total);
    AnswerWindow window{tokenizer.wrap(asked, std::span(tokens.ids).subspan(begin, end - begin)),
                        special.before + std::ssize(asked) + special.between};
    window.text.truncated = is_cut;
    for (int64_t i = begin; i < end; ++i)
      window.spans.push_back(without_spaces(tokens.spans[i], context));
    windows.push_back(std::move(window));
  }
  return windows;
}

at::Tensor answer_label(const AnswerWindow& window, std::optional<TextSpan> answer) {
  const std::vector<TextSpan>& spans = window.spans;
  std::vector<int64_t> places{0, 0};
  if (answer && !spans.empty() && spans.front().begin <= answer->begin &&
      answer->end <= spans.back().end) {
    const auto first =
        std::ranges::find_if(spans, [&](TextSpan span) { return span.end > answer->begin; });
    const auto end = std::ranges::find_if(first, spans.end(),
                                          [&](TextSpan span) { return span.begin >= answer->end; });
    if (first != end)
      places = {window.context_begin + (first - spans.begin()),
                window.context_begin + (end - spans.begin()) - 1};
  }
  return at::tensor(places, at::kLong);
}

FoundAnswer best_answer(std::span<const AnswerWindow> windows, const at::Tensor& logits,
                        const AnswerSearch& search) {
  int64_t tokens = 0;
  for (const AnswerWindow& window : windows) tokens += std::ssize(window.text.ids);
  if (!logits.defined() || logits.sizes() != at::IntArrayRef{tokens, 2}) {
    fail("logits must have the shape [{}, 2]; got {}", tokens, describe(logits));
  }
  const at::Tensor all = logits.detach().to(at::kCPU, at::kDouble);
  Candidate best;
  // An answer in any window is an answer, so the one that doubts that least counts.
  Candidate absent{.logit = std::numeric_limits<double>::infinity()};
  int64_t row = 0;
  for (const AnswerWindow& window : windows) {
    const at::Tensor own = at::cat({all.narrow(0, row, 1), all.narrow(0, row + window.context_begin,
                                                                      std::ssize(window.spans))});
    const auto total = own.logsumexp(0).sum().item<double>();
    if (const Candidate found = best_in_window(window, own, search.max_answer_length);
        found.logit > best.logit) {
      best = {found.logit, {found.answer.span, std::exp(found.logit - total)}};
    }
    if (const auto none = own[0].sum().item<double>(); none < absent.logit) {
      absent = {none, {.score = std::exp(none - total)}};
    }
    row += std::ssize(window.text.ids);
  }
  return search.may_be_absent && absent.logit > best.logit ? absent.answer : best.answer;
}

}  // namespace mezzo
