#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/dtype.h"

namespace mezzo::io {

// A view of a storage, which tensors may share. Every element lies inside the storage.
struct StridedTensor {
  Dtype dtype = Dtype::f32;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;  // in elements
  std::string storage;                // its key
  std::uint64_t offset = 0;           // of the first element in the storage, in bytes
  std::uint64_t span = 0;             // bytes from there to the end of the last element
};

struct StorageSize {
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
};

struct StateDict {
  std::map<std::string, StridedTensor, std::less<>> tensors;
  std::map<std::string, StorageSize> storages;  // by key, whether or not those tensors use them
};

// Reads the pickle that torch.save makes of a dict of tensors, or of a training checkpoint that
// holds one under a usual key. Other values are left out, and logged.
StateDict read_state_dict(std::istream& input, std::string_view file);

}  // namespace mezzo::io
