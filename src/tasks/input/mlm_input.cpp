#include "tasks/input/mlm_input.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <format>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "io/strings/string_utils.h"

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

// kUsable counts the sequences that have a token to mask or, in prediction, one to fill.
constexpr size_t kUsable = Tally::kOwn;

// Counts and stores sequences, until there are enough.
struct SequenceSink {
  bool take(const Encoding& sequence) {
    const auto is_usable = [&](int32_t id) {
      return file.split() == Split::test ? id == special.mask
                                         : !std::ranges::binary_search(special.all, id);
    };
    tally.add(Tally::kRecords);
    tally.add_if(Tally::kTruncated, sequence.truncated);
    tally.add_if(kUsable, std::ranges::any_of(sequence.ids, is_usable));
    tally.add_ids(sequence.ids);
    add(sequence);
    return tally[Tally::kRecords] != file.input().max_samples;
  }

  const PlainFile& file;
  const SpecialTokens& special;
  Tally& tally;
  const EncodedProse::Add& add;
};

// As Transformers' run_mlm.py cuts them, each text with its own special tokens, except that the
// short last block is kept.
void store_blocks(const Tokenizer& tokenizer, size_t length, SequenceSink sink) {
  Encoding block;
  const auto encode = [&](const PlainText& row) {
    Encoding text = tokenizer.encode(row.text);
    text.type_ids.resize(text.ids.size());
    return text;
  };
  sink.file.encode_in_order(
      sink.file.rows().size(), encode, [&](const PlainText& row, const Encoding& text) {
        if (trim(row.text).empty()) return true;
        sink.tally.add_text(row.text, row.line);
        for (size_t i = 0; i < text.ids.size(); ++i) {
          block.ids.push_back(text.ids[i]);
          block.type_ids.push_back(text.type_ids[i]);
          if (block.ids.size() == length && !sink.take(std::exchange(block, {}))) return false;
        }
        return true;
      });
  if (!block.ids.empty()) sink.take(block);
}

void store_lines(const Tokenizer& tokenizer, int64_t length, SequenceSink sink) {
  const bool predicting = sink.file.split() == Split::test;
  const auto masks = [&](const Encoding& text) {
    return std::ranges::count(text.ids, tokenizer.special_tokens().mask);
  };
  const auto encode = [&](const PlainText& row) { return tokenizer.encode(row.text, length); };
  sink.file.encode_in_order(
      sink.file.rows().size(), encode, [&](const PlainText& row, const Encoding& line) {
        if (!predicting && trim(row.text).empty()) return true;
        sink.tally.add_text(row.text, row.line);
        if (predicting && line.truncated && masks(line) < masks(tokenizer.encode(row.text))) {
          fail(
              "{}: a mask token lies beyond the first {} tokens. Shorten the text, or raise "
              "@max_seq_length",
              sink.file.places().of(row.line), length);
        }
        return sink.take(line);
      });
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

RecordFiles<PlainText> read_plain_files(const Options& options,
                                        const std::optional<Settings>& trained) {
  const TextColumns& chosen = options.settings.columns;
  return read_record_files<PlainText>(
      options, trained, [&](const DataFile& file, Labels /*labels*/, const TextColumns& like) {
        return open_plain_texts(file, {.text = chosen.text, .text_pair = chosen.text_pair}, like);
      });
}

EncodedProse::Store prose_store(const Tokenizer& tokenizer, const Settings& settings) {
  const int64_t length = settings.max_seq_length;
  if (length <= tokenizer.special_tokens().before + tokenizer.special_tokens().after) {
    fail("@max_seq_length {} leaves no room for text beside the special tokens", length);
  }
  return [tokenizer, length, by_line = settings.line_by_line](const PlainFile& file, Tally& tally,
                                                              const EncodedProse::Add& add) {
    const SequenceSink sink{file, tokenizer.special_tokens(), tally, add};
    if (by_line || file.split() == Split::test) {
      store_lines(tokenizer, length, sink);
    } else {
      store_blocks(tokenizer, length, sink);
    }
    if (tally[kUsable] > 0 || file.input().is_standard_input()) return;
    if (file.split() == Split::test) {
      fail("{} has no mask token to fill. Write it as the tokenizer does, such as BERT's [MASK]",
           file.name());
    }
    // Texts that are all unknown have a message of their own.
    if (tally.totals.kinds.front().unknown == 0) {
      fail("{} has nothing to mask: its texts hold only special tokens, or none", file.name());
    }
  };
}

EncodedRecords::Wording prose_wording(const Settings& settings, Split split) {
  const char* unit = settings.line_by_line || split == Split::test ? "texts" : "blocks";
  return {[unit, length = settings.max_seq_length](const Tally& tally, const FileSummary& file) {
    return std::format("{} {}, {} truncated to {} tokens{}", tally[Tally::kRecords], unit,
                       tally[Tally::kTruncated], length,
                       describe_columns({text_role(file.columns)}, file.unread));
  }};
}

}  // namespace mezzo::tasks
