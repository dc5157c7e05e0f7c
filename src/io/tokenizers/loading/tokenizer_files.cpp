#include "io/tokenizers/loading/tokenizer_files.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "io/files/checksum.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "io/files/model_folder.h"
#include "io/files/model_source.h"
#include "io/limits.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

constexpr std::array kFileNames = {kTokenizerJson,   kVocabTxt,         kVocabJson,
                                   kMergesTxt,       kSpieceModel,      kFairseqModel,
                                   kTokenizerConfig, kSpecialTokensMap, kAddedTokensJson};

}  // namespace

TokenizerFiles::TokenizerFiles(const io::ModelSource& source, std::string name)
    : source_(std::move(name)) {
  for (const std::string_view file : kFileNames) {
    const auto& limit =
        file.ends_with(".model") ? limits::kSpieceModelBytes : limits::kModelFileBytes;
    if (const auto path = source.find(file)) contents_[file] = io::read_file(*path, limit);
  }
}

const std::string& TokenizerFiles::content(std::string_view name) const {
  if (has(name)) return contents_.at(name);
  fail("neither {} nor {} exists; copy the tokenizer's files from the model this one came from",
       origin(kTokenizerJson), origin(name));
}

json TokenizerFiles::json_object(std::string_view name) const {
  return has(name) ? io::parse_json_object(content(name), origin(name)) : json::object();
}

std::string TokenizerFiles::origin(std::string_view name) const {
  return (std::filesystem::path(source_) / name).string();
}

void TokenizerFiles::set(const char* key, const json& value) {
  json config = json_object(kTokenizerConfig);
  config[key] = value;
  if (value.is_null()) config.erase(key);
  contents_[kTokenizerConfig] = config.dump(2) + '\n';
}

void TokenizerFiles::replace_pipeline(const json& pipeline) {
  contents_[kTokenizerJson] = pipeline.dump() + '\n';
}

std::string TokenizerFiles::checksum() const {
  std::string each;
  for (const auto& [name, content] : contents_)
    each.append(name).append(io::checksum_of_bytes(content));
  return io::checksum_of_bytes(each);
}

void TokenizerFiles::save(const std::filesystem::path& folder) const {
  io::save_files(folder, io::Part::tokenizer, [&](const std::filesystem::path& staging) {
    for (const auto& [name, bytes] : contents_) io::write_file(staging / name, bytes);
  });
}

}  // namespace mezzo::tokenizers
