#include "mezzo/io/tensor_file.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/describe.h"
#include "base/fail.h"
#include "io/files/safetensors.h"
#include "models/loading/tensor_bytes.h"

namespace mezzo {
namespace {

struct StoredType {
  io::Dtype stored;
  at::ScalarType type;
};

constexpr auto kStoredTypes = std::to_array<StoredType>({
    {io::Dtype::f64, at::kDouble},
    {io::Dtype::f32, at::kFloat},
    {io::Dtype::f16, at::kHalf},
    {io::Dtype::bf16, at::kBFloat16},
    {io::Dtype::f8_e5m2, at::kFloat8_e5m2},
    {io::Dtype::f8_e4m3, at::kFloat8_e4m3fn},
    {io::Dtype::i64, at::kLong},
    {io::Dtype::i32, at::kInt},
    {io::Dtype::i16, at::kShort},
    {io::Dtype::i8, at::kChar},
    {io::Dtype::u64, at::kUInt64},
    {io::Dtype::u32, at::kUInt32},
    {io::Dtype::u16, at::kUInt16},
    {io::Dtype::u8, at::kByte},
    {io::Dtype::boolean, at::kBool},
});

}  // namespace

void save_tensors(const std::filesystem::path& file, const NamedTensors& tensors) {
  std::vector<at::Tensor> on_host;
  std::vector<io::TensorView> views;
  for (const auto& [name, tensor] : tensors) {
    const bool is_dense = tensor.defined() && tensor.layout() == at::kStrided;
    const auto* type =
        is_dense ? std::ranges::find(kStoredTypes, tensor.scalar_type(), &StoredType::type)
                 : kStoredTypes.end();
    if (type == kStoredTypes.end()) {
      fail("{}: '{}' must be a dense, real tensor; got {}", file.string(), name, describe(tensor));
    }
    on_host.push_back(tensor.detach().cpu().contiguous());
    views.push_back({name, type->stored, tensor.sizes().vec(), bytes_of(on_host.back())});
  }
  io::write_safetensors(file, views);
}

NamedTensors load_tensors(const std::filesystem::path& file) {
  const io::SafetensorsReader reader(file);
  NamedTensors tensors;
  for (const auto& [name, entry] : reader.entries()) {
    const auto* type = std::ranges::find(kStoredTypes, entry.dtype, &StoredType::stored);
    reader.read(entry, bytes_of(tensors[name] = at::empty(entry.shape, type->type)));
  }
  return tensors;
}

}  // namespace mezzo
