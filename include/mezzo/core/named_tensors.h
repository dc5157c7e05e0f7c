#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

using NamedTensors = std::map<std::string, at::Tensor>;

}  // namespace MEZZO_PUBLIC mezzo
