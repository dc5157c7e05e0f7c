#pragma once

#include "gpu/emulator/meter.h"
#include "mezzo/core/precision.h"

namespace mezzo::emulator {

struct BertSizes {
  int64_t layers;
  int64_t heads;
  int64_t head_dim;
  int64_t sequences;
  int64_t length;
};

struct StepTraffic {
  Traffic passes;   // Forward and backward.
  Traffic weights;  // Rounding them, the gradients' norm, and AdamW.
};

// Of a BERT classifier's second step, with dropout and clipping, on the accelerator in use.
StepTraffic bert_traffic(const BertSizes& sizes, Precision precision);

}  // namespace mezzo::emulator
