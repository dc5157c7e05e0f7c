#include "models/beam_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "core/fail.h"

namespace mezzo {
namespace {

// One way to extend a hypothesis.
struct Continuation {
  double log_probability;
  int32_t token;
};

// The likeliest continuations of each hypothesis.
std::vector<std::vector<Continuation>> likeliest(const at::Tensor& logits, int64_t count) {
  const auto [best, tokens] = logits.topk(std::min(count, logits.size(1)));
  const at::Tensor scores = (best.to(at::kDouble) - logits.logsumexp(1, /*keepdim=*/true)).cpu();
  if (!scores.isfinite().all().item<bool>()) {
    throw NumericalError("a logit of the next token is not finite");
  }
  const at::Tensor ids = tokens.to(at::kCPU, at::kInt);
  const auto score_at = scores.accessor<double, 2>();
  const auto id_at = ids.accessor<int32_t, 2>();
  std::vector<std::vector<Continuation>> rows(scores.size(0));
  for (int64_t row = 0; row < scores.size(0); ++row) {
    for (int64_t i = 0; i < scores.size(1); ++i) {
      rows[row].push_back({score_at[row][i], id_at[row][i]});
    }
  }
  return rows;
}

// The search for one source's text.
class Search {
 public:
  Search(const BoundaryTokens& boundaries, const GenerationOptions& options)
      : boundaries_(&boundaries), options_(options) {}

  int64_t running() const { return std::ssize(running_); }
  int32_t last_token(int64_t hypothesis) const { return running_[hypothesis].tokens.back(); }
  const std::vector<int32_t>& best() const { return finished_.front().tokens; }

  // Takes the continuations of each running hypothesis. Returns the parent of each that runs on.
  std::vector<int64_t> advance(std::span<const std::vector<Continuation>> continuations) {
    const int64_t length = std::ssize(running_.front().tokens) + 1;
    const double normalizer = std::pow(static_cast<double>(length), options_.length_penalty);
    std::vector<Hypothesis> next;
    std::vector<int64_t> parents;
    int64_t rank = 0;
    for (const Candidate& candidate : ranked(continuations)) {
      if (std::ssize(next) == options_.num_beams) break;
      Hypothesis extended{candidate.score, running_[candidate.parent].tokens};
      extended.tokens.push_back(candidate.token);
      if (length < options_.max_new_tokens &&
          std::ranges::count(boundaries_->ends, candidate.token) == 0) {
        next.push_back(std::move(extended));
        parents.push_back(candidate.parent);
      } else if (rank < options_.num_beams) {
        finish({extended.score / normalizer, std::move(extended.tokens)});
      }
      ++rank;
    }
    // The search ends once the best hypothesis, as it stands, would not make the list.
    const bool hopeless = !next.empty() && std::ssize(finished_) == options_.num_beams &&
                          next.front().score / normalizer <= finished_.back().score;
    running_ = hopeless ? std::vector<Hypothesis>() : std::move(next);
    parents.resize(running_.size());
    return parents;
  }

 private:
  struct Hypothesis {
    double score = 0;  // Its log-probability; normalized for length once it is finished.
    std::vector<int32_t> tokens;
  };

  struct Candidate {
    double score;
    int64_t parent;
    int32_t token;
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

  void finish(Hypothesis hypothesis) {
    const auto place =
        std::ranges::upper_bound(finished_, hypothesis.score, std::greater(), &Hypothesis::score);
    finished_.insert(place, std::move(hypothesis));
    if (std::ssize(finished_) > options_.num_beams) finished_.pop_back();
  }

  const BoundaryTokens* boundaries_;
  GenerationOptions options_;
  std::vector<Hypothesis> running_{Hypothesis{}};
  std::vector<Hypothesis> finished_;  // The best first.
};

void check_generation(const GenerationOptions& options) {
  constexpr int64_t kMaxBeams = 1024;
  if (options.max_new_tokens < 1) {
    fail("max_new_tokens must be 1 or more, not {}", options.max_new_tokens);
  }
  if (options.num_beams < 1 || options.num_beams > kMaxBeams) {
    fail("num_beams must be from 1 to {}, not {}", kMaxBeams, options.num_beams);
  }
  if (!std::isfinite(options.length_penalty)) fail("length_penalty must be a finite number");
}

}  // namespace

std::vector<std::vector<int32_t>> beam_search(StepDecoder& decoder, int64_t sources,
                                              const BoundaryTokens& boundaries,
                                              const GenerationOptions& options) {
  check_generation(options);
  // Enough that `num_beams` are left if every end token is among them.
  const int64_t considered = options.num_beams + std::ssize(boundaries.ends);
  std::vector<Search> searches(sources, Search(boundaries, options));
  std::vector<int64_t> tokens(sources, boundaries.start);
  while (!tokens.empty()) {
    const auto continuations = likeliest(decoder.next_logits(tokens), considered);
    tokens.clear();
    Survivors survivors;
    int64_t source = 0;
    int64_t first = 0;
    for (Search& search : searches) {
      const int64_t count = search.running();
      if (count == 0) continue;
      const std::vector<int64_t> parents =
          search.advance(std::span(continuations).subspan(first, count));
      for (int64_t i = 0; i < search.running(); ++i) {
        survivors.hypotheses.push_back(first + parents[i]);
        tokens.push_back(search.last_token(i));
      }
      if (search.running() > 0) {
        survivors.sources.push_back(source);
        survivors.counts.push_back(search.running());
      }
      ++source;
      first += count;
    }
    if (!tokens.empty()) decoder.keep(survivors);
  }

  std::vector<std::vector<int32_t>> texts;
  texts.reserve(searches.size());
  for (const Search& search : searches) texts.push_back(search.best());
  return texts;
}

}  // namespace mezzo
