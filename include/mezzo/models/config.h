#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/core/activation.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// By any of the names that Transformers has for it.
std::optional<Activation> activation_named(std::string_view name);

/// A `config.json`. Keys that nothing reads are kept, so that they are saved again. A getter
/// returns its fallback for an absent or null key, and rejects a value of the wrong type or range
/// with an InputError that names the file and the key.
class Config {
 public:
  static constexpr int64_t kMaxSize = 1 << 24;
  static constexpr int64_t kMaxLayers = 1'024;

  /// `count` matrices of one shape. `keys` names the settings that give it.
  struct Matrices {
    std::string_view keys;
    int64_t rows;
    int64_t cols;
    int64_t count = 1;
  };

  /// `origin` stands for the file's name in errors. Throws InputError unless `text` is an object.
  Config(std::string_view text, std::string origin);
  static Config read(const std::filesystem::path& path);
  Config(Config&& other) noexcept;
  Config& operator=(Config&& other) noexcept;
  ~Config();

  /// Present, and null.
  bool is_null(std::string_view key) const;

  /// For settings that a model lacks: each must be absent, null, false, or an empty list or object.
  void require_off(std::initializer_list<std::string_view> keys) const;
  void require_others_off(std::initializer_list<std::string_view> known) const;

  int64_t integer(std::string_view key, int64_t fallback, int64_t min, int64_t max) const;
  int64_t size(std::string_view key, int64_t fallback) const;    ///< From 1 to `kMaxSize`.
  int64_t heads(std::string_view key, int64_t fallback) const;   ///< From 1 to 1,024.
  int64_t layers(std::string_view key, int64_t fallback) const;  ///< From 1 to `kMaxLayers`.
  /// A list that is not empty, or one integer alone.
  std::vector<int64_t> integers(std::string_view key, std::vector<int64_t> fallback, int64_t min,
                                int64_t max) const;
  bool flag(std::string_view key, bool fallback) const;
  double real(std::string_view key, double fallback, double min, double max) const;
  double fraction(std::string_view key, double fallback) const;  ///< A rate of dropout.
  double epsilon(std::string_view key, double fallback) const;   ///< A norm's.
  double number(std::string_view key, double fallback) const;    ///< The scale of fresh weights.
  std::string text(std::string_view key, std::string_view fallback) const;
  /// The first choice is the fallback.
  std::string choice(std::string_view key, std::initializer_list<std::string_view> choices) const;
  Activation activation(std::string_view key, Activation fallback) const;
  /// A list of which each item is one of the choices. The fallback is an empty list.
  std::vector<std::string> choices(std::string_view key,
                                   std::initializer_list<std::string_view> allowed) const;
  /// The keys of an object. The fallback has none.
  Config section(std::string_view key) const;
  /// Any value, as JSON: `null` if it is absent.
  std::string json(std::string_view key) const;

  /// The Transformers class that saved the model; empty unless the config names just one.
  std::string architecture() const;
  /// Class names by id; empty if the config names none.
  std::vector<std::string> labels() const;

  /// These refuse a model too large to be real, before anything is allocated for it.
  void check_layers(int64_t count, std::string_view keys) const;
  void check_size(std::initializer_list<Matrices> model) const;

  /// Throws "<file>: <key> is <value>, but <expectation>".
  [[noreturn]] void reject(std::string_view key, std::string_view expectation) const;

  void set(std::string_view key, int64_t value);
  void set(std::string_view key, double value);
  void set(std::string_view key, std::string_view value);
  void set(std::string_view key, Activation value);
  void set_flag(std::string_view key, bool value);
  void set_json(std::string_view key, std::string_view value);
  void set_labels(const std::vector<std::string>& labels);

  /// All of it, as JSON.
  std::string dump() const;

 private:
  struct MEZZO_PRIVATE File;
  std::unique_ptr<File> file_;
};

}  // namespace MEZZO_PUBLIC mezzo
