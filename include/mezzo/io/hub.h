#pragma once

#include <filesystem>
#include <string>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// What is empty follows the environment, as in huggingface_hub.
struct HubOptions {
  std::filesystem::path cache{};  ///< For downloads and, in its folder `mezzo`, for tokenized data.
  std::string revision{};         ///< A branch, tag or commit, of every model.
  std::string token{};
};

/// For the rest of the process. Call it before any model is opened. Throws InputError if `revision`
/// cannot be the name of one.
void set_hub_options(HubOptions options);

}  // namespace MEZZO_PUBLIC mezzo
