// torch.save pickles a tensor as a call to one of the _rebuild functions of torch._utils, and its
// storage as a persistent id. This file reads their arguments in place of calling them.
#include "io/files/pytorch/state_dict.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <format>
#include <optional>
#include <span>
#include <utility>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/pytorch/pickle.h"
#include "io/limits.h"
#include "mezzo/core/log.h"

namespace mezzo::io {
namespace {

using Kind = Pickled::Kind;
using Items = std::span<const Pickled* const>;

constexpr std::string_view kTensorV1 = "torch._utils._rebuild_tensor";
constexpr std::string_view kTensorV2 = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kTensorV3 = "torch._utils._rebuild_tensor_v3";
constexpr std::string_view kParameter = "torch._utils._rebuild_parameter";
constexpr std::string_view kParameterWithState = "torch._utils._rebuild_parameter_with_state";
constexpr std::string_view kTensorWithState = "torch._tensor._rebuild_from_type_v2";

constexpr auto kRebuilders = std::to_array(
    {kTensorV1, kTensorV2, kTensorV3, kParameter, kParameterWithState, kTensorWithState});
constexpr auto kClasses =
    std::to_array<std::string_view>({"collections.OrderedDict", "torch.Size", "torch.Tensor"});
constexpr auto kNestingKeys =
    std::to_array<std::string_view>({"state_dict", "model_state_dict", "model", "module"});

// Dtypes that have no storage class come as an untyped storage and the dtype's name.
constexpr auto kDtypeGlobals = std::to_array<std::pair<std::string_view, Dtype>>({
    {"torch.DoubleStorage", Dtype::f64},
    {"torch.FloatStorage", Dtype::f32},
    {"torch.HalfStorage", Dtype::f16},
    {"torch.BFloat16Storage", Dtype::bf16},
    {"torch.LongStorage", Dtype::i64},
    {"torch.IntStorage", Dtype::i32},
    {"torch.ShortStorage", Dtype::i16},
    {"torch.CharStorage", Dtype::i8},
    {"torch.ByteStorage", Dtype::u8},
    {"torch.BoolStorage", Dtype::boolean},
    {"torch.storage.UntypedStorage", Dtype::u8},
    {"torch.float8_e5m2", Dtype::f8_e5m2},
    {"torch.float8_e4m3fn", Dtype::f8_e4m3},
    {"torch.uint64", Dtype::u64},
    {"torch.uint32", Dtype::u32},
    {"torch.uint16", Dtype::u16},
});

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

std::optional<Dtype> dtype_of(std::string_view global) {
  for (const auto& [name, dtype] : kDtypeGlobals) {
    if (name == global) return dtype;
  }
  return std::nullopt;
}

bool is_allowed(std::string_view global) {
  return is_among(kRebuilders, global) || is_among(kClasses, global) || dtype_of(global);
}

bool is_tensor(const Pickled& object) {
  return object.kind == Kind::call && is_among(kRebuilders, object.text);
}

struct Storage {
  std::string key;
  Dtype dtype = Dtype::u8;
  StorageSize size;
};

// Checks the objects that describe one tensor or storage.
class TensorParser {
 public:
  TensorParser(std::string_view file, std::string subject)
      : file_(file), subject_(std::move(subject)) {}

  // The id is ("storage", class, key, device, elements), and in the older form then a view.
  Storage storage(const Pickled& object) const {
    const Items id = tuple(*checked(object, Kind::persistent).items.front(), 5);
    const std::string& key = checked(*id[2], Kind::text).text;
    if (id[0]->text != "storage" || !limits::kTensorNameBytes.allows(key.size())) {
      damaged("is malformed");
    }
    if (id.size() > 5 && id[5]->kind != Kind::none) unsupported("is a view of another storage");
    const Dtype type = dtype(*id[1]);
    const std::int64_t elements = size(*id[4]);
    return {.key = key,
            .dtype = type,
            .size = {.elements = static_cast<std::uint64_t>(elements),
                     .bytes = bytes(type, {&elements, 1})}};
  }

  // The arguments are storage, offset, shape and strides; from v2 also requires_grad and hooks;
  // in v3 the dtype; and last, optionally, flags.
  StridedTensor tensor(const Pickled& call) const {
    const auto [function, arguments] = unwrap(call);
    const bool names_dtype = function == kTensorV3;
    const std::size_t flags = names_dtype ? 7 : 6;
    const Items items = tuple(*arguments, names_dtype ? 7 : 4);
    if (items.size() > flags && !items[flags]->items.empty()) {
      unsupported("is a negated or conjugated view");
    }
    const Storage source = storage(*items[0]);
    StridedTensor view{.dtype = names_dtype ? dtype(*items[6]) : source.dtype,
                       .shape = sizes(*items[2]),
                       .strides = sizes(*items[3]),
                       .storage = source.key};
    place(view, size(*items[1]), source.size.bytes);
    return view;
  }

 private:
  [[noreturn]] void damaged(std::string_view reason) const {
    fail_damaged(file_, std::format("{} {}", subject_, reason));
  }

  [[noreturn]] void unsupported(std::string_view reason) const {
    fail("{}: {} {}, which is not supported. Load the file in Python and call save_pretrained",
         file_, subject_, reason);
  }

  const Pickled& checked(const Pickled& object, Kind kind) const {
    if (object.kind != kind) damaged("is malformed");
    return object;  // NOLINT(bugprone-return-const-ref-from-parameter): the pickle owns it
  }

  Items tuple(const Pickled& object, std::size_t at_least) const {
    if (checked(object, Kind::tuple).items.size() < at_least) damaged("is malformed");
    return object.items;
  }

  Dtype dtype(const Pickled& object) const {
    const std::optional<Dtype> type = dtype_of(checked(object, Kind::global).text);
    if (!type) damaged("has no dtype");
    return *type;
  }

  std::int64_t size(const Pickled& object) const {
    if (checked(object, Kind::integer).integer < 0) damaged("has a negative size");
    return object.integer;
  }

  std::vector<std::int64_t> sizes(const Pickled& object) const {
    const bool is_size = object.kind == Kind::call && object.text == "torch.Size";
    const Items items = tuple(is_size ? *tuple(*object.items.front(), 1)[0] : object, 0);
    if (!limits::kTensorRank.allows(items.size())) {
      limits::kTensorRank.refuse(std::format("{}: {}", file_, subject_));
    }
    std::vector<std::int64_t> values;
    for (const Pickled* item : items) values.push_back(size(*item));
    return values;
  }

  std::uint64_t bytes(Dtype type, std::span<const std::int64_t> shape) const {
    const std::optional<std::uint64_t> count = byte_count(type, shape);
    if (!count) damaged("is impossibly large");
    return *count;
  }

  // Sheds what makes a tensor a parameter or gives it Python attributes.
  std::pair<std::string_view, const Pickled*> unwrap(const Pickled& call) const {
    const Pickled* inner = &call;
    if (call.text == kParameter || call.text == kParameterWithState) {
      inner = &checked(*tuple(*call.items.front(), 1)[0], Kind::call);
    }
    std::string_view function = inner->text;
    const Pickled* arguments = inner->items.front();
    if (function == kTensorWithState) {
      const Items parts = tuple(*arguments, 3);  // function, class, arguments
      function = parts[0]->text;
      arguments = parts[2];
    }
    if (!is_among(std::array{kTensorV1, kTensorV2, kTensorV3}, function)) damaged("is malformed");
    return {function, arguments};
  }

  // Sets the offset and span, having checked without overflow that they fit the storage.
  void place(StridedTensor& view, std::int64_t first, std::uint64_t storage_bytes) const {
    if (view.shape.size() != view.strides.size()) damaged("is malformed");
    const std::uint64_t total = bytes(view.dtype, view.shape);
    if (total == 0) return;
    const std::int64_t width = element_bytes(view.dtype);
    const std::int64_t available = static_cast<std::int64_t>(storage_bytes) / width;
    if (first >= available) damaged("lies outside its storage");
    std::int64_t last = first;
    for (std::size_t i = 0; i < view.shape.size(); ++i) {
      const std::int64_t steps = view.shape[i] - 1;
      if (steps > 0 && view.strides[i] > (available - 1 - last) / steps) {
        damaged("lies outside its storage");
      }
      last += steps * view.strides[i];
    }
    if (total > std::max(storage_bytes, limits::kMaxExpandedBytes)) {
      unsupported("is expanded far beyond its storage");
    }
    view.offset = first * width;
    view.span = (last - first + 1) * width;
  }

  std::string_view file_;
  std::string subject_;
};

// A training loop saves the weights beside its optimizer's state.
const Pickled& weights_in(const Pickled& root, std::string_view file) {
  if (root.kind != Kind::dict) {
    fail("{} holds no dict of tensors: write it with torch.save(model.state_dict(), path)", file);
  }
  const Pickled* key = nullptr;
  const Pickled* weights = &root;
  for (std::size_t i = 0; i < root.items.size(); i += 2) {
    if (!is_among(kNestingKeys, root.items[i]->text) || root.items[i + 1]->kind != Kind::dict) {
      continue;
    }
    if (key) {
      fail(R"({} holds dicts under both "{}" and "{}": save the model's state dict alone)", file,
           key->text, root.items[i]->text);
    }
    key = root.items[i];
    weights = root.items[i + 1];
  }
  if (key)
    log(LogLevel::info, std::format("{}: reading the weights under \"{}\"", file, key->text));
  return *weights;
}

// Those of an optimizer count too: in the older form, a storage begins where another ends.
std::map<std::string, StorageSize> storages_in(const Pickle& pickle, std::string_view file) {
  const TensorParser parser(file, "a storage");
  std::map<std::string, StorageSize> storages;
  for (const Pickled& object : pickle.objects()) {
    if (object.kind != Kind::persistent) continue;
    const Storage storage = parser.storage(object);
    if (storages.emplace(storage.key, storage.size).first->second.bytes != storage.size.bytes) {
      fail_damaged(file, std::format("storage {} has two sizes", printable(storage.key)));
    }
    limits::kTensors.check(storages.size(), file);
  }
  return storages;
}

}  // namespace

StateDict read_state_dict(std::istream& input, std::string_view file) {
  constexpr std::size_t kMaxListLength = 200;
  const Pickle pickle(input, file, is_allowed);
  const Items items = weights_in(pickle.root(), file).items;
  limits::kTensors.check(items.size() / 2, file);

  StateDict state{.storages = storages_in(pickle, file)};
  std::string others;
  for (std::size_t i = 0; i < items.size(); i += 2) {
    const std::string& name = items[i]->text;
    if (items[i]->kind != Kind::text) {
      fail("{} is not a state dict: one of its keys is not a tensor's name", file);
    }
    limits::kTensorNameBytes.check(name.size(), file);
    if (is_tensor(*items[i + 1])) {
      state.tensors[name] = TensorParser(file, "tensor " + printable(name)).tensor(*items[i + 1]);
    } else if (others.size() < kMaxListLength) {
      others += (others.empty() ? "" : ", ") + printable(name);
    }
  }
  if (state.tensors.empty()) {
    fail("{} has no tensor among its keys ({}): write it with torch.save(model.state_dict(), path)",
         file, others);
  }
  if (!others.empty()) {
    log(LogLevel::info, std::format("{}: not tensors, so left out: {}", file, others));
  }
  return state;
}

}  // namespace mezzo::io
