#include "tasks/input/encoded_file.h"

#include <format>
#include <set>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"

namespace mezzo::tasks {
namespace {

std::string as_utf8(const auto& characters) {
  std::string text;
  for (const char32_t character : characters) append_utf8(character, text);
  return text;
}

std::string as_json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

EncodedRecords::EncodedRecords(const Tokenizer& tokenizer, const Settings& settings,
                               Wording wording)
    : tally_(tokenizer), settings_(tokenizer.fingerprint()), wording_(std::move(wording)) {
  io::append_bytes(settings.max_seq_length, settings_);
  for (const TaskSetting& setting : kTaskSettings) {
    setting.visit([&](auto member) { io::append_bytes(settings.*member, settings_); });
  }
}

std::string EncodedRecords::recipe_of_tokens(const std::string& records,
                                             const InputFile& input) const {
  return records.empty() ? "" : records + settings_ + io::as_bytes(input.max_samples.value_or(0));
}

std::string EncodedRecords::judge(const Places& places, size_t kind) const {
  const auto& [tokens, unknown, characters, line] = tally_.totals.kinds[kind];
  if (unknown == 0) return "";
  std::string finding =
      std::format("{}: {} of the {} tokens in the file's {} are unknown to the tokenizer",
                  places.of(line), unknown, tokens, wording_.kinds.at(kind));
  if (!characters.empty())
    finding += ", which lacks the characters " + excerpt(as_utf8(characters));
  if (5 * unknown > tokens) {
    fail(
        "{}. That is over a fifth, so the model cannot work with these texts. Pass a "
        "@model_name_or_path that knows their script, such as a multilingual one",
        finding);
  }
  return finding;
}

void EncodedRecords::report(const Places& places, const FileSummary& file) const {
  log(LogLevel::info, std::format("{}: {}", places.file, wording_.describe(tally_, file)));
  for (size_t kind = 0; kind < wording_.kinds.size(); ++kind) {
    if (const std::string finding = judge(places, kind); !finding.empty())
      log(LogLevel::info, finding);
  }
}

void EncodedRecords::check_so_far(const Places& places) const {
  constexpr int64_t kEnoughTokens = 1000;
  for (size_t kind = 0; kind < wording_.kinds.size(); ++kind) {
    if (tally_.totals.kinds[kind].tokens >= kEnoughTokens) judge(places, kind);
  }
}

void EncodedRecords::adopt_unknown(const EncodedRecords& other) {
  adopted_ = other.tally_.totals.kinds;
}

void EncodedRecords::describe_unknown(Facts& facts) const {
  int64_t tokens = 0;
  std::set<char32_t> characters;
  for (const std::vector<Spelling>* kinds : {&tally_.totals.kinds, &adopted_}) {
    for (const Spelling& spelling : *kinds) {
      tokens += spelling.unknown;
      if (spelling.unknown > 0)
        characters.insert(spelling.characters.begin(), spelling.characters.end());
    }
  }
  if (tokens == 0) return;
  facts["unknown_tokens"] = tokens;
  facts["unknown_characters"] = as_utf8(characters);
}

std::string EncodedRecords::identified(std::string_view prediction, const FileSummary& file,
                                       int64_t line, const RecordId& id) {
  std::string start = "{";
  if (!file.shards.empty())
    start += std::format(R"("file":{},)", as_json_string(file.shards.front()));
  start += std::format(R"("line":{},)", line);
  if (!id.text.empty())
    start += std::format(R"("id":{},)", id.is_number ? id.text : as_json_string(id.text));
  return start.append(prediction.substr(1));
}

}  // namespace mezzo::tasks
