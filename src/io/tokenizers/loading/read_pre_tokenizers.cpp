#include <format>
#include <set>

#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/step_fields.h"
#include "io/tokenizers/loading/step_readers.h"
#include "io/tokenizers/steps/bert_text.h"
#include "io/tokenizers/text/character_ranges.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

Split::Behavior read_behavior(const json& name, const JsonDocument& file) {
  if (name == "Removed") return Split::Behavior::removed;
  if (name == "Isolated") return Split::Behavior::isolated;
  if (name == "MergedWithPrevious") return Split::Behavior::with_previous;
  if (name == "MergedWithNext") return Split::Behavior::with_next;
  if (name == "Contiguous") return Split::Behavior::contiguous;
  file.refuse("behavior", name);
}

// `\w+|[^\w\s]+`, with the classes of Rust's regular expressions.
std::string word_or_symbols_pattern() {
  return std::format(R"([{0}]+|[^{0}\p{{White_Space}}]+)",
                     R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})");
}

std::string punctuation_pattern() {
  std::string pattern = "[";
  for (const auto& [first, last] : kPunctuation) {
    pattern += std::format(R"(\x{{{:X}}}-\x{{{:X}}})", uint32_t{first}, uint32_t{last});
  }
  return pattern + "]";
}

PreTokenizer read_splitter(const json& step, const JsonDocument& file) {
  const json& type = step["type"];
  const auto pcre = [&](std::string_view text) { return Pattern::from_pcre(text, file.origin()); };
  if (type == "BertPreTokenizer") return split_bert_words;
  if (type == "WhitespaceSplit") return split_at_spaces;
  if (type == "Whitespace") {
    return Split{pcre(word_or_symbols_pattern()), Split::Behavior::removed, /*invert=*/true};
  }
  if (type == "Digits") {
    const bool individual = step.at("individual_digits").get<bool>();
    return Split{pcre(individual ? R"(\p{N})" : R"(\p{N}+)")};
  }
  if (type == "Punctuation") {
    return Split{pcre(punctuation_pattern()),
                 read_behavior(step.value("behavior", "Isolated"), file)};
  }
  if (type == "Split") {
    return Split{read_pattern(step, file), read_behavior(step.at("behavior"), file),
                 step.at("invert").get<bool>()};
  }
  file.refuse_step("pre-tokenizer", type,
                   "BertPreTokenizer, ByteLevel, Digits, Metaspace, Punctuation, Split, "
                   "Whitespace and WhitespaceSplit");
}

void add_byte_level(const json& step, const JsonDocument& file, std::vector<PreTokenizer>& steps) {
  if (step.at("add_prefix_space").get<bool>()) steps.emplace_back(add_prefix_space);
  if (step.value("use_regex", true)) {
    steps.emplace_back(Split{Pattern::from_oniguruma(kByteLevelWords, file.origin())});
  }
  steps.emplace_back(spell_bytes);
}

}  // namespace

void read_pre_tokenizers(const JsonDocument& file, Pipeline& pipeline) {
  file.read([&](const json& object) {
    std::set<std::string> rewriters;  // Repeated, they could double a text each time.
    for (const json* step : steps_of(object, kPreTokenizer, file.origin())) {
      const std::string type = step->at("type").get<std::string>();
      if (type != "ByteLevel" && type != "Metaspace") {
        pipeline.pre_tokenizers.push_back(read_splitter(*step, file));
      } else if (!rewriters.insert(type).second) {
        file.refuse_step("repeated pre-tokenizer", type, "it once");
      } else if (type == "ByteLevel") {
        add_byte_level(*step, file, pipeline.pre_tokenizers);
      } else {
        const Metaspace metaspace = read_metaspace(*step, file);
        pipeline.needs_origins = metaspace.prefix == Metaspace::Prefix::first;
        pipeline.pre_tokenizers.emplace_back(metaspace);
      }
    }
  });
}

}  // namespace mezzo::tokenizers
