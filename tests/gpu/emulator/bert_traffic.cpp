#include "gpu/emulator/bert_traffic.h"

#include <ATen/ops/ones_like.h>
#include <ATen/ops/randint.h>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/models/bert.h"
#include "mezzo/models/sequence_classifier.h"
#include "ops/accelerator.h"

namespace mezzo::emulator {

StepTraffic bert_traffic(const BertSizes& sizes, Precision precision) {
  constexpr int64_t kWords = 100;
  const int64_t width = sizes.heads * sizes.head_dim;
  Config config(R"({"model_type": "bert"})", "the counted BERT");
  config.set("vocab_size", kWords);
  config.set("hidden_size", width);
  config.set("num_hidden_layers", sizes.layers);
  config.set("num_attention_heads", sizes.heads);
  config.set("intermediate_size", 4 * width);
  const auto model = std::make_shared<SequenceClassifier>(Encoder::from_config(config),
                                                          ClassifierOptions{.num_labels = 2});
  model->to(ops::accelerator()->gpus().front().device);
  model->train();
  MixedPrecision amp(*model, {.precision = precision, .max_grad_norm = 1});

  const at::Tensor ids = at::randint(1, kWords, {sizes.sequences, sizes.length}, at::kLong);
  Batch batch = Batch::from_padded(ids, at::ones_like(ids));
  batch.labels = at::randint(2, {sizes.sequences}, at::kLong);
  amp.backward([&] { return model->loss(batch); });
  amp.step();

  const Meter meter;
  Traffic rounding;
  amp.backward([&] {
    rounding = meter.traffic();
    return model->loss(batch);
  });
  const Traffic passes = meter.traffic() - rounding;
  TORCH_CHECK(amp.step().applied, "the counted step was skipped");
  return {passes, meter.traffic() - passes};
}

}  // namespace mezzo::emulator
