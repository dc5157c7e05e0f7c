#include "tasks/input/input_notes.h"

#include <algorithm>
#include <format>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"
#include "tasks/input/record_files.h"

namespace mezzo::tasks {
namespace {

constexpr size_t kCodePoints = 0x110000;

std::string as_utf8(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) append_utf8(character, text);
  return text;
}

}  // namespace

UnknownCounter::UnknownCounter(const Tokenizer& tokenizer)
    : tokenizer_(tokenizer), tried_(kCodePoints) {}

void UnknownCounter::add_ids(std::span<const int32_t> ids) {
  const SpecialTokens& special = tokenizer_.special_tokens();
  for (const int32_t id : ids) {
    if (id == special.unknown) ++unknown_.tokens;
    if (id == special.unknown || id == special.mask || !std::ranges::binary_search(special.all, id))
      ++tokens_;
  }
}

void UnknownCounter::add_text(std::string_view text, int64_t line) {
  const std::optional<int32_t> unknown_id = tokenizer_.special_tokens().unknown;
  if (line_ == 0) line_ = line;
  while (unknown_id && !text.empty()) {
    const char32_t character = pop_code_point(text).value_or(kReplacementCharacter);
    if (tried_[character]) continue;
    tried_[character] = true;
    // Twice, since WordPiece may know a character only at the start of a word.
    std::string word;
    append_utf8(character, word);
    if (std::ranges::count(tokenizer_.tokenize(word + word), *unknown_id) == 0) continue;
    if (unknown_.characters.empty()) line_ = line;
    unknown_.characters += character;
  }
}

Unknown UnknownCounter::judge(const std::filesystem::path& file, std::string_view kind) const {
  if (unknown_.tokens == 0) return {};
  std::string finding =
      std::format("{}:{}: {} of the {} tokens in the file's {} are unknown to the tokenizer",
                  file.string(), line_, unknown_.tokens, tokens_, kind);
  if (!unknown_.characters.empty()) {
    finding += ", which lacks the characters " + excerpt(as_utf8(unknown_.characters));
  }
  if (5 * unknown_.tokens > tokens_) {
    fail(
        "{}. That is over a fifth, so the model cannot work with these texts. Pass a "
        "@model_name_or_path that knows their script, such as a multilingual one",
        finding);
  }
  log(LogLevel::info, finding);
  return unknown_;
}

void InputNotes::add_unknown(Split split, const std::filesystem::path& file, std::string_view kind,
                             const UnknownCounter& counter) {
  const Unknown more = counter.judge(file, kind);
  Unknown& all = unknown_[split];
  all.tokens += more.tokens;
  all.characters += more.characters;
  std::ranges::sort(all.characters);
  all.characters.erase(std::ranges::unique(all.characters).begin(), all.characters.end());
}

void InputNotes::add_sentences(const InputFile& file, const Records<TaggedSentence>& records,
                               const Tokenizer& tokenizer) {
  const size_t used = used_rows(file, std::ssize(records.rows));
  UnknownCounter counter(tokenizer);
  for (const TaggedSentence& sentence : std::span(records.rows).first(used)) {
    for (const std::string& word : sentence.words) {
      counter.add_ids(tokenizer.tokenize(word));
      counter.add_text(word, sentence.line);
    }
  }
  add_unknown(file.split, file.path, "words", counter);
  add_records(file.split, records, used);
}

void InputNotes::add_translations(Split split, const std::filesystem::path& file,
                                  const Records<Translation>& records,
                                  std::span<const Encoding> sources,
                                  std::span<const Encoding> targets, const Tokenizer& tokenizer) {
  // Apart, since a run of unknown characters is one token: long sources would hide such targets.
  UnknownCounter in_sources(tokenizer);
  UnknownCounter in_targets(tokenizer);
  for (size_t row = 0; row < sources.size(); ++row) {
    const Translation& record = records.rows[row];
    in_sources.add_ids(sources[row].ids);
    in_sources.add_text(record.source, record.line);
    if (targets.empty()) continue;
    in_targets.add_ids(targets[row].ids);
    in_targets.add_text(record.targets.front(), record.line);
  }
  add_unknown(split, file, "sources", in_sources);
  add_unknown(split, file, "targets", in_targets);
  add_records(split, records, sources.size());
}

void InputNotes::describe(Split split, Facts& facts) const {
  const auto found = unknown_.find(split);
  if (found == unknown_.end() || found->second.tokens == 0) return;
  facts["unknown_tokens"] = found->second.tokens;
  facts["unknown_characters"] = as_utf8(found->second.characters);
}

std::string InputNotes::identify(int64_t row, std::string_view prediction) const {
  const auto& [line, id] = places_.at(row);
  std::string start = std::format(R"({{"line":{},)", line);
  if (!id.text.empty()) {
    start += std::format(R"("id":{},)", id.is_number ? id.text : nlohmann::json(id.text).dump());
  }
  return start.append(prediction.substr(1));
}

}  // namespace mezzo::tasks
