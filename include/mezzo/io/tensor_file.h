#pragma once

#include <filesystem>

#include "mezzo/core/export.h"
#include "mezzo/core/named_tensors.h"

namespace MEZZO_PUBLIC mezzo {

/// Writes a safetensors file, which appears whole or not at all. The tensors may be on any device.
/// Throws InputError if the file cannot be created or a tensor is undefined, sparse or complex, and
/// std::system_error if writing fails.
void save_tensors(const std::filesystem::path& file, const NamedTensors& tensors);

/// Reads a safetensors file onto the CPU, in the stored dtypes. Throws InputError, naming the file,
/// if it is missing or malformed.
NamedTensors load_tensors(const std::filesystem::path& file);

}  // namespace MEZZO_PUBLIC mezzo
