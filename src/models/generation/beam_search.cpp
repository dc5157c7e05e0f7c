#include "models/generation/beam_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "mezzo/core/errors.h"

namespace mezzo {
namespace {

// One way to extend a hypothesis.
struct Continuation {
  double log_probability;
  int64_t token;
};

using Continuations = std::vector<std::vector<Continuation>>;  // By hypothesis.

void require_finite_logits(const at::Tensor& values) {
  if (!values.isfinite().all().item<bool>()) {
    throw NumericalError("a logit of the next token is not finite");
  }
}

// Both are [hypotheses, continuations].
Continuations pair_up(const at::Tensor& log_probabilities, const at::Tensor& tokens) {
  const at::Tensor scores = log_probabilities.to(at::kCPU, at::kDouble);
  const at::Tensor ids = tokens.cpu();
  const auto score_at = scores.accessor<double, 2>();
  const auto id_at = ids.accessor<int64_t, 2>();
  Continuations rows(scores.size(0));
  for (int64_t row = 0; row < scores.size(0); ++row) {
    for (int64_t i = 0; i < scores.size(1); ++i) {
      rows[row].push_back({score_at[row][i], id_at[row][i]});
    }
  }
  return rows;
}

// The likeliest continuations of each text.
Continuations likeliest(const at::Tensor& logits, std::span<const TextSoFar> texts,
                        const SearchSettings& settings) {
  const int64_t vocabulary = logits.size(1);
  // Enough that `num_beams` are left if every end token is among them.
  const int64_t count = std::min(settings.num_beams + std::ssize(settings.end_tokens), vocabulary);
  if (settings.rules == TokenRules()) {
    const auto [best, tokens] = logits.topk(count);
    const at::Tensor scores = best.to(at::kDouble) - logits.logsumexp(1, /*keepdim=*/true);
    require_finite_logits(scores);
    return pair_up(scores, tokens);
  }
  require_finite_logits(logits);
  // Transformers' greedy search applies the rules to logits, and its beam search after a softmax.
  at::Tensor scores = (settings.num_beams == 1 ? logits : logits.log_softmax(1))
                          .to(at::kCPU, at::kFloat)
                          .contiguous();
  const std::span values(scores.data_ptr<float>(), scores.numel());
  for (int64_t row = 0; row < std::ssize(texts); ++row) {
    apply_rules(settings.rules, texts[row], values.subspan(row * vocabulary, vocabulary));
  }
  // A row with no token left has no softmax.
  if (settings.renormalize_logits) scores = scores.log_softmax(1).where(scores.isfinite(), scores);
  const auto [best, tokens] = scores.topk(count);
  return pair_up(best, tokens);
}

// The search for one source's text.
class Search {
 public:
  Search(const TokenIds& source, const SearchSettings& settings)
      : source_(&source), settings_(&settings), running_{{.tokens = {settings.start_token}}} {}

  int64_t running() const { return std::ssize(running_); }

  TextSoFar text(int64_t hypothesis) const {
    const TokenIds& tokens = running_[hypothesis].tokens;
    return {.source = *source_,
            .tokens = tokens,
            .end_tokens = settings_->end_tokens,
            .next_is_last = std::ssize(tokens) == settings_->max_new_tokens,
            .is_best_beam = hypothesis == 0};
  }

  std::vector<int32_t> best() const {
    const TokenIds& tokens = finished_.front().tokens;
    return {tokens.begin() + 1, tokens.end()};
  }

  // Takes the continuations of each running hypothesis. Returns the parent of each that runs on.
  std::vector<int64_t> advance(std::span<const std::vector<Continuation>> continuations) {
    const int64_t length = std::ssize(running_.front().tokens);
    std::vector<Hypothesis> next;
    std::vector<int64_t> parents;
    int64_t rank = 0;
    for (const Candidate& candidate : ranked(continuations)) {
      const bool is_ruled_out = rank > 0 && std::isinf(candidate.score) && candidate.score < 0;
      if (std::ssize(next) == settings_->num_beams || is_ruled_out) break;
      Hypothesis extended{candidate.score, running_[candidate.parent].tokens};
      extended.tokens.push_back(candidate.token);
      if (length < settings_->max_new_tokens &&
          std::ranges::count(settings_->end_tokens, candidate.token) == 0) {
        next.push_back(std::move(extended));
        parents.push_back(candidate.parent);
      } else if (rank < settings_->num_beams) {
        finish({normalized(extended.score, length), std::move(extended.tokens)});
      }
      ++rank;
    }
    running_ = std::move(next);
    if (!running_.empty() && is_over(length)) running_.clear();
    parents.resize(running_.size());
    return parents;
  }

 private:
  struct Hypothesis {
    double score = 0;  // Its log-probability; normalized for length once it is finished.
    TokenIds tokens;   // From the start token on.
  };

  struct Candidate {
    double score;
    int64_t parent;
    int64_t token;
  };

  std::vector<Candidate> ranked(std::span<const std::vector<Continuation>> continuations) const {
    std::vector<Candidate> candidates;
    for (int64_t parent = 0; parent < running(); ++parent) {
      for (const auto& [log_probability, token] : continuations[parent]) {
        candidates.push_back({running_[parent].score + log_probability, parent, token});
      }
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
    return candidates;
  }

  double normalized(double score, int64_t length) const {
    return score / std::pow(static_cast<double>(length), settings_->length_penalty);
  }

  bool is_over(int64_t length) const {
    if (std::ssize(finished_) < settings_->num_beams) return false;
    if (settings_->num_beams == 1 || settings_->stopping == Stopping::at_once) return true;
    const bool may_gain =
        settings_->stopping == Stopping::when_hopeless && settings_->length_penalty > 0;
    return normalized(running_.front().score, may_gain ? settings_->max_new_tokens : length) <=
           finished_.back().score;
  }

  void finish(Hypothesis hypothesis) {
    const auto place =
        std::ranges::upper_bound(finished_, hypothesis.score, std::greater(), &Hypothesis::score);
    finished_.insert(place, std::move(hypothesis));
    if (std::ssize(finished_) > settings_->num_beams) finished_.pop_back();
  }

  const TokenIds* source_;
  const SearchSettings* settings_;
  std::vector<Hypothesis> running_;
  std::vector<Hypothesis> finished_;  // The best first.
};

std::vector<TextSoFar> running_texts(const std::vector<Search>& searches) {
  std::vector<TextSoFar> texts;
  for (const Search& search : searches) {
    for (int64_t i = 0; i < search.running(); ++i) texts.push_back(search.text(i));
  }
  return texts;
}

Survivors advance_all(std::vector<Search>& searches, const Continuations& continuations) {
  Survivors survivors;
  int64_t source = 0;
  int64_t first = 0;
  for (Search& search : searches) {
    const int64_t count = search.running();
    if (count == 0) continue;
    for (const int64_t parent : search.advance(std::span(continuations).subspan(first, count))) {
      survivors.hypotheses.push_back(first + parent);
    }
    if (search.running() > 0) {
      survivors.sources.push_back(source);
      survivors.counts.push_back(search.running());
    }
    ++source;
    first += count;
  }
  return survivors;
}

}  // namespace

std::vector<std::vector<int32_t>> beam_search(StepDecoder& decoder,
                                              const std::vector<TokenIds>& sources,
                                              const SearchSettings& settings) {
  std::vector<Search> searches;
  searches.reserve(sources.size());
  for (const TokenIds& source : sources) searches.emplace_back(source, settings);
  while (true) {
    const std::vector<TextSoFar> texts = running_texts(searches);
    TokenIds last_tokens;
    for (const TextSoFar& text : texts) last_tokens.push_back(text.tokens.back());
    const Survivors survivors =
        advance_all(searches, likeliest(decoder.next_logits(last_tokens), texts, settings));
    if (survivors.sources.empty()) break;
    decoder.keep(survivors);
  }

  std::vector<std::vector<int32_t>> texts;
  texts.reserve(searches.size());
  for (const Search& search : searches) texts.push_back(search.best());
  return texts;
}

}  // namespace mezzo
