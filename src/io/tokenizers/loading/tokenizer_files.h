#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace mezzo::io {
class ModelSource;
}

namespace mezzo::tokenizers {

inline constexpr std::string_view kTokenizerJson = "tokenizer.json";
inline constexpr std::string_view kTokenizerConfig = "tokenizer_config.json";
inline constexpr std::string_view kVocabTxt = "vocab.txt";
inline constexpr std::string_view kVocabJson = "vocab.json";
inline constexpr std::string_view kMergesTxt = "merges.txt";
inline constexpr std::string_view kSpieceModel = "spiece.model";
inline constexpr std::string_view kFairseqModel = "sentencepiece.bpe.model";  // It is Unigram.
inline constexpr std::string_view kSpecialTokensMap = "special_tokens_map.json";
inline constexpr std::string_view kAddedTokensJson = "added_tokens.json";

// A checkpoint's tokenizer files, held in memory. Saving these same bytes is what guarantees that
// Transformers reads the copy as Mezzo does.
class TokenizerFiles {
 public:
  // `name` is how messages refer to `source`.
  TokenizerFiles(const io::ModelSource& source, std::string name);

  const std::string& source_name() const { return source_; }
  bool has(std::string_view name) const { return contents_.contains(name); }
  // Throws InputError if there is no such file. tokenizer.json would have done instead.
  const std::string& content(std::string_view name) const;
  // An empty object if there is no such file.
  nlohmann::json json_object(std::string_view name) const;
  // The file as a message should name it.
  std::string origin(std::string_view name) const;

  // Changes a key of tokenizer_config.json. Null removes it.
  void set(const char* key, const nlohmann::json& value);
  void replace_pipeline(const nlohmann::json& pipeline);
  std::string checksum() const;
  void save(const std::filesystem::path& folder) const;

 private:
  std::string source_;
  std::map<std::string_view, std::string> contents_;  // The keys are the constants above.
};

}  // namespace mezzo::tokenizers
