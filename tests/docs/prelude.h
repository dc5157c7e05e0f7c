#pragma once

// The names that a sample in the manual may use without declaring them. See extract_samples.cmake.

#include <gmock/gmock.h>
#include <mezzo/mezzo.h>
#include <torch/torch.h>

#include <cstdint>
#include <iostream>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace samples {

extern std::shared_ptr<mezzo::SequenceClassifier> model;
extern mezzo::MixedPrecision amp;
extern mezzo::Tokenizer tokenizer;
extern mezzo::Batch batch;
extern std::vector<mezzo::Batch> batches;

}  // namespace samples
