#include "tasks/input/mlm_input.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <format>
#include <limits>
#include <system_error>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"

namespace mezzo::tasks {
namespace {

namespace fs = std::filesystem;

// Any other file may hold weights that Mezzo cannot read, which must be an error rather than a
// model trained from scratch.
bool is_free_of_weights(const fs::directory_entry& file) {
  const std::string name = file.path().filename();
  const auto ends_in = [&](const char* end) { return name.ends_with(end); };
  const auto endings = {".json", ".jsonl", ".txt",         ".csv",
                        ".tsv",  ".md",    "spiece.model", "sentencepiece.bpe.model"};
  return name.starts_with('.') ||
         (std::ranges::any_of(endings, ends_in) && !ends_in(".index.json"));
}

bool is_folder_without_weights(const std::string& path) {
  std::error_code error;
  const fs::directory_iterator files(path, error);
  return !error && std::all_of(files, fs::directory_iterator(), is_free_of_weights);
}

// As Transformers' run_mlm.py cuts them, each text with its own special tokens, except that the
// short last block is kept.
std::vector<Encoding> blocks_of(const PlainFile& file, const Tokenizer& tokenizer, size_t length,
                                size_t max_blocks, UnknownCounter& unknown) {
  std::vector<Encoding> blocks;
  for (const PlainText& row : file.all.rows) {
    if (trim(row.text).empty()) continue;
    unknown.add_text(row.text, row.line);
    Encoding text = tokenizer.encode(row.text);
    text.type_ids.resize(text.ids.size());
    for (size_t i = 0; i < text.ids.size(); ++i) {
      if (blocks.empty() || blocks.back().ids.size() == length) {
        if (blocks.size() == max_blocks) return blocks;
        blocks.emplace_back();
      }
      blocks.back().ids.push_back(text.ids[i]);
      blocks.back().type_ids.push_back(text.type_ids[i]);
    }
  }
  return blocks;
}

std::vector<Encoding> lines_of(const PlainFile& file, const Tokenizer& tokenizer, int64_t length,
                               size_t max_lines, UnknownCounter& unknown) {
  const bool predicting = file.input.split == Split::test;
  const auto masks = [&](const Encoding& text) {
    return std::ranges::count(text.ids, tokenizer.special_tokens().mask);
  };
  std::vector<Encoding> lines;
  for (const PlainText& row : file.all.rows) {
    if (lines.size() == max_lines) break;
    if (!predicting && trim(row.text).empty()) continue;
    unknown.add_text(row.text, row.line);
    const Encoding& line = lines.emplace_back(tokenizer.encode(row.text, length));
    if (predicting && line.truncated && masks(line) < masks(tokenizer.encode(row.text))) {
      fail(
          "{}, line {}: a mask token lies beyond the first {} tokens. Shorten the text, or raise "
          "max_seq_length",
          file.input.path.string(), row.line, length);
    }
  }
  if (predicting && std::ranges::none_of(lines, masks)) {
    fail("{} has no mask token to fill. Write it as the tokenizer does, such as BERT's [MASK]",
         file.input.path.string());
  }
  return lines;
}

}  // namespace

ModelOrigin find_origin(const Options& options) {
  const bool only_config = options.model.empty() || (!options.train_file.empty() &&
                                                     is_folder_without_weights(options.model));
  if (!only_config && !options.config_name.empty() && options.config_name != options.model) {
    fail(
        "@config_name trains a new model from scratch, and @model_name_or_path {} continues a "
        "checkpoint with its own config.json. Pass one of the two",
        options.model);
  }
  ModelOrigin origin{.model = options.config_name.empty() ? options.model : options.config_name,
                     .tokenizer = options.tokenizer_name,
                     .from_scratch = only_config};
  if (!origin.tokenizer.empty()) return origin;
  origin.tokenizer = options.model.empty() ? options.config_name : options.model;
  if (std::error_code ignored;
      options.model.empty() && fs::is_regular_file(origin.model, ignored)) {
    fail("@config_name {} is a file, so @tokenizer_name is needed too", origin.model);
  }
  return origin;
}

std::vector<PlainFile> read_plain_files(const Options& options,
                                        const std::optional<Settings>& trained) {
  const TextColumns& chosen = options.settings.columns;
  return read_record_files<PlainText>(
      options, trained, [&](const InputFile& input, const TextColumns& like) {
        return read_plain_texts(data_file(options, input.path),
                                {.text = chosen.text, .text_pair = chosen.text_pair}, like);
      });
}

std::vector<Encoding> encode_plain_file(const PlainFile& file, const Tokenizer& tokenizer,
                                        const Settings& settings, InputNotes& notes) {
  const SpecialTokens& special = tokenizer.special_tokens();
  const int64_t length = settings.max_seq_length;
  if (length <= special.before + special.after) {
    fail("@max_seq_length {} leaves no room for text beside the special tokens", length);
  }
  const auto& [split, path, max_samples] = file.input;
  const bool by_line = settings.line_by_line || split == Split::test;
  const size_t limit = max_samples.value_or(std::numeric_limits<int64_t>::max());
  UnknownCounter unknown(tokenizer);
  std::vector<Encoding> sequences = by_line ? lines_of(file, tokenizer, length, limit, unknown)
                                            : blocks_of(file, tokenizer, length, limit, unknown);
  for (const Encoding& sequence : sequences) unknown.add_ids(sequence.ids);
  notes.add_unknown(split, path, "texts", unknown);
  notes.add_records(split, file.all, sequences.size());

  const auto has_text = [&](const Encoding& sequence) {
    return std::ranges::any_of(
        sequence.ids, [&](int32_t id) { return !std::ranges::binary_search(special.all, id); });
  };
  if (split != Split::test && std::ranges::none_of(sequences, has_text)) {
    fail("{} has nothing to mask: its texts hold only special tokens, or none", path.string());
  }
  log(LogLevel::info,
      std::format("{}: {} {}, {} truncated to {} tokens{}", path.string(), sequences.size(),
                  by_line ? "texts" : "blocks",
                  std::ranges::count_if(sequences, &Encoding::truncated), length,
                  describe_columns({text_role(file.all.columns)}, file.all.unread)));
  return sequences;
}

}  // namespace mezzo::tasks
