#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

// Turns numbers, strings, vectors and plain structs of those into bytes and back.
namespace mezzo::io {

struct AnyMember {
  template <class Type>
  operator Type() const;  // NOLINT(google-explicit-constructor): it stands in for any initializer.
};

template <class Struct, class... Members>
constexpr size_t member_count() {
  if constexpr (requires { Struct{Members{}..., AnyMember{}}; }) {
    return member_count<Struct, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

template <class Struct, class Visit>
void each_member(Struct& value, const Visit& visit) {
  constexpr size_t kCount = member_count<std::remove_const_t<Struct>>();
  const auto each = [&](auto&... members) { (visit(members), ...); };
  if constexpr (kCount == 2) {
    auto& [a, b] = value;
    each(a, b);
  } else if constexpr (kCount == 3) {
    auto& [a, b, c] = value;
    each(a, b, c);
  } else if constexpr (kCount == 4) {
    auto& [a, b, c, d] = value;
    each(a, b, c, d);
  } else {
    auto& [a, b, c, d, e] = value;
    each(a, b, c, d, e);
  }
}

// Its bytes are all of it.
template <class Type>
concept Flat = std::is_arithmetic_v<Type> || std::has_unique_object_representations_v<Type>;

template <class Type>
void append_bytes(const Type& value, std::string& bytes) {
  if constexpr (Flat<Type>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  } else if constexpr (requires { value.data(); }) {
    append_bytes(static_cast<uint32_t>(value.size()), bytes);
    if constexpr (Flat<typename Type::value_type>) {
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(value[0]));
    } else {
      for (const auto& item : value) append_bytes(item, bytes);
    }
  } else {
    each_member(value, [&](const auto& member) { append_bytes(member, bytes); });
  }
}

// Removes from `bytes` what it has read.
template <class Type>
void take_bytes(std::string_view& bytes, Type& value) {
  const auto take = [&](void* to, size_t size) {
    bytes.remove_prefix(bytes.copy(static_cast<char*>(to), size));
  };
  if constexpr (Flat<Type>) {
    take(&value, sizeof(value));
  } else if constexpr (requires { value.data(); }) {
    uint32_t size = 0;
    take_bytes(bytes, size);
    value.resize(size);
    if constexpr (Flat<typename Type::value_type>) {
      take(value.data(), size * sizeof(value[0]));
    } else {
      for (auto& item : value) take_bytes(bytes, item);
    }
  } else {
    each_member(value, [&](auto& member) { take_bytes(bytes, member); });
  }
}

template <class Type>
std::string as_bytes(const Type& value) {
  std::string bytes;
  append_bytes(value, bytes);
  return bytes;
}

template <class Type>
Type from_bytes(std::string_view bytes) {
  Type value;
  take_bytes(bytes, value);
  return value;
}

}  // namespace mezzo::io
