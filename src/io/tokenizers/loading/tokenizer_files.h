#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace mezzo::tokenizers {

inline constexpr std::string_view kTokenizerJson = "tokenizer.json";
inline constexpr std::string_view kTokenizerConfig = "tokenizer_config.json";
inline constexpr std::string_view kVocabTxt = "vocab.txt";
inline constexpr std::string_view kSpieceModel = "spiece.model";
inline constexpr std::string_view kSpecialTokensMap = "special_tokens_map.json";
inline constexpr std::string_view kAddedTokensJson = "added_tokens.json";

// Which of Transformers' tokenizers reads the files.
enum class TokenizerKind : uint8_t { bert, funnel, t5 };

// A checkpoint's tokenizer files, held in memory. Saving these same bytes is what guarantees that
// Transformers reads the copy as it reads the original.
class TokenizerFiles {
 public:
  explicit TokenizerFiles(const std::string& name_or_path);

  // Transformers' class for these files, without "Fast", such as "BertTokenizer".
  const std::string& tokenizer_class() const { return class_; }
  TokenizerKind kind() const { return kind_; }
  // Whether the model is given those that this kind of tokenizer makes.
  bool has_type_ids() const { return has_type_ids_; }
  // tokenizer.json if it exists, or else `fallback`. Throws InputError if neither does.
  std::string_view vocabulary_file(std::string_view fallback) const;

  bool has(std::string_view name) const { return contents_.contains(name); }
  const std::string& content(std::string_view name) const { return contents_.at(name); }
  // An empty object if there is no such file.
  nlohmann::json json_object(std::string_view name) const;
  // The file as a message should name it.
  std::string origin(std::string_view name) const;

  // Changes a key of tokenizer_config.json.
  void set(const char* key, const nlohmann::json& value);
  void save(const std::filesystem::path& folder) const;

 private:
  std::string class_from_vocabulary() const;

  std::string source_;
  std::string class_;
  TokenizerKind kind_ = TokenizerKind::bert;
  bool has_type_ids_ = true;
  std::map<std::string_view, std::string> contents_;  // The keys are the constants above.
};

}  // namespace mezzo::tokenizers
