#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/core/batch.h"
#include "mezzo/core/export.h"
#include "mezzo/core/loss.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/encoder.h"

namespace mezzo {
class ClassLayers;
}  // namespace mezzo

namespace MEZZO_PUBLIC mezzo {

/// A question with as much of its context as a model reads at once.
struct AnswerWindow {
  Encoding text;                ///< It is `truncated` if the question was cut.
  int64_t context_begin = 0;    ///< The place in `text` of the context's first token.
  std::vector<TextSpan> spans;  ///< In the context, for each of its tokens here.
};

/// Windows of at most `max_length` ids that cover the context and overlap by `stride` tokens, or by
/// half if they hold no more than that. A question keeps at most half of a window. Throws
/// InputError if there is no room for a token of each.
std::vector<AnswerWindow> split_context(const Tokenizer& tokenizer, std::string_view question,
                                        std::string_view context, int64_t max_length,
                                        int64_t stride);

/// `[2]`, int64: the places of the answer's first and last token. Both are 0 if there is no answer,
/// or if the window does not hold all of it.
at::Tensor answer_label(const AnswerWindow& window, std::optional<TextSpan> answer);

struct FoundAnswer {
  TextSpan span;     ///< In the context. Empty for no answer.
  double score = 0;  ///< The probability of its start times that of its end, within its window.
};

struct AnswerSearch {
  int64_t max_answer_length = 30;  ///< In tokens.
  bool may_be_absent = false;      ///< As in SQuAD 2: the first token stands for no answer.
};

/// The span with the highest sum of logits. `logits` is `[tokens, 2]`, for one question's windows
/// end to end. Throws InputError for another shape.
FoundAnswer best_answer(std::span<const AnswerWindow> windows, const at::Tensor& logits,
                        const AnswerSearch& search = {});

struct AnswerFinderOptions {
  bool require_head = false;  ///< Makes a checkpoint without that head an error.
  bool new_head = false;      ///< Starts the head fresh, even if the checkpoint has one.
};

/// An encoder under a head that marks an answer in a context: `...ForQuestionAnswering`.
class AnswerFinder : public torch::nn::Module {
 public:
  /// Puts a fresh head on `encoder`. Throws InputError if it is null, or its family has no such
  /// head.
  explicit AnswerFinder(std::shared_ptr<Encoder> encoder);

  /// Loads a Transformers folder or Hub id into fp32 weights, without a pooler. A head that is
  /// absent starts fresh and is logged. Any other mismatch is an InputError.
  static std::shared_ptr<AnswerFinder> from_pretrained(const std::string& name_or_path,
                                                       const AnswerFinderOptions& options = {});

  /// Writes `config.json` and `model.safetensors`. Throws as `Encoder::save_pretrained` does.
  void save_pretrained(const std::filesystem::path& folder) const;

  /// `[tokens, 2]`, fp32: each token's logits for being the answer's first, and its last.
  at::Tensor forward(const Batch& batch);

  /// `answer_loss` of `forward`.
  Loss loss(const Batch& batch);

  Encoder& encoder() const { return *encoder_; }

 private:
  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<ClassLayers> head_;
};

/// The cross-entropy over each sequence's tokens, of the start and of the end, against
/// `batch.labels`: `[sequences, 2]`, int64. Throws InputError for another shape, or a place outside
/// its sequence.
Loss answer_loss(const at::Tensor& logits, const Batch& batch);

}  // namespace MEZZO_PUBLIC mezzo
