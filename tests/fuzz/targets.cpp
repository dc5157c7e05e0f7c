#include "fuzz/targets.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <stdexcept>
#include <utility>

#include "io/datasets/split_files.h"
#include "io/files/hub/replies.h"
#include "io/files/model_source.h"
#include "io/files/weight_files.h"
#include "io/strings/string_utils.h"
#include "io/text/show_records.h"
#include "mezzo/core/errors.h"
#include "mezzo/io/tokenizer.h"
#include "models/loading/families.h"
#include "support/log_capture.h"

namespace mezzo::fuzz {
namespace {

namespace fs = std::filesystem;
using Seeds = std::vector<std::string>;
using test::TempDir;

void require(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error("broken promise: " + std::string(promise));
}

// In the order of their names, so that the seeded tests repeat.
std::vector<fs::path> fixtures_in(std::string_view folder) {
  std::vector<fs::path> paths(fs::directory_iterator(test::fixture(folder)), {});
  std::ranges::sort(paths);
  return paths;
}

Seeds contents_of(std::string_view folder) {
  Seeds seeds;
  for (const fs::path& path : fixtures_in(folder)) seeds.push_back(test::read_file(path));
  return seeds;
}

// An input that is a folder lists its files in a fixed order. An empty one is absent.
constexpr std::string_view kNextFile = "\n<NEXT>\n";

std::string pack(const fs::path& folder, std::span<const char* const> names) {
  std::string input;
  for (const char* name : names) {
    if (fs::exists(folder / name)) input += test::read_file(folder / name);
    input += kNextFile;
  }
  return input;
}

// Returns what follows the files.
std::string_view unpack(std::string_view input, std::span<const char* const> names,
                        const TempDir& folder) {
  for (const char* name : names) {
    const std::string_view content = input.substr(0, input.find(kNextFile));
    if (!content.empty()) folder.write(name, content);
    input.remove_prefix(std::min(content.size() + kNextFile.size(), input.size()));
  }
  return input;
}

void read_weights(const TempDir& folder) {
  const io::WeightFiles files{io::ModelSource(folder.path())};
  for (const auto& [name, tensor] : files.tensors()) {
    require(fs::canonical(tensor.file).parent_path() == fs::canonical(folder.path()),
            "a shard lies in the model's folder");
    const auto size = io::byte_count(tensor.dtype, tensor.shape);
    require(size.has_value(), "a tensor has a size");
    std::vector<std::byte> bytes(size.value_or(0));
    files.read(name, bytes);
  }
}

Seeds safetensors_seeds() {
  return {test::read_file(test::fixture("weights/expected.safetensors")),
          test::read_file(test::fixture("weights/unsharded/model.safetensors"))};
}

void read_safetensors(std::string_view input, const TempDir& folder) {
  folder.write("model.safetensors", input);
  read_weights(folder);
}

Seeds bin_seeds() {
  Seeds seeds = contents_of("weights/forms");
  std::ranges::move(contents_of("weights/odd"), std::back_inserter(seeds));
  return seeds;
}

void read_bin(std::string_view input, const TempDir& folder) {
  folder.write("pytorch_model.bin", input);
  read_weights(folder);
}

constexpr std::array kShardFiles{"model.safetensors.index.json", "model-00001-of-00002.safetensors",
                                 "model-00002-of-00002.safetensors"};

Seeds shard_seeds() {
  return {pack(test::fixture("weights/sharded_safetensors"), kShardFiles)};
}

void read_shards(std::string_view input, const TempDir& folder) {
  unpack(input, kShardFiles, folder);
  read_weights(folder);
}

// A data file follows two bytes. The first chooses the reader, and the second its options.
constexpr std::array kReaders{test::kTags,
                              test::kClasses,
                              test::kScores,
                              test::kClassSets,
                              test::kDocumentClasses,
                              test::kDocumentScores,
                              test::kDocumentClassSets,
                              test::kQueries,
                              test::kCorpus,
                              test::kToEmbed,
                              test::kTranslations,
                              test::kPlain,
                              test::kQuestions,
                              test::kRankedPairs};

void read_records(std::string_view input, const TempDir& folder, size_t readers) {
  constexpr std::array kNames{"data", "data.csv", "data.tsv", "data.jsonl"};
  const std::array<TextColumns, 4> columns{
      {{}, {"1", "", "2"}, {"2", "3", "1"}, {"text", "", "label"}}};
  const auto pop_byte = [&]() -> size_t {
    if (input.empty()) return 0;
    return static_cast<uint8_t>(std::exchange(input, input.substr(1)).front());
  };
  const test::ShowFile read = kReaders.at(pop_byte() % readers);
  const size_t options = pop_byte();
  const test::Request request{.chosen = columns.at(options / 8 % 4),
                              .labels = options % 2 == 0 ? Labels::required : Labels::ignored,
                              .like = columns.at(options / 32 % 4)};
  const std::string records = read(folder.write(kNames.at(options / 2 % 4), input), request);
  require(!records.empty(), "there is a record");
  require(is_utf8(records), "records are UTF-8");
}

// With and without labels.
Seeds for_readers(const Seeds& files, size_t readers) {
  Seeds seeds;
  for (const std::string& file : files) {
    for (size_t reader = 0; reader < readers; ++reader) {
      for (const char options : {'\0', '\1'}) {
        seeds.push_back(std::string{static_cast<char>(reader), options} + file);
      }
    }
  }
  return seeds;
}

Seeds examples_ending_in(std::string_view extension, Seeds others) {
  for (const fs::path& path : fixtures_in("examples")) {
    if (path.extension() == extension) others.push_back(test::read_file(path));
  }
  return others;
}

Seeds csv_seeds() {
  using namespace std::string_literals;
  const Seeds untidy = {
      "Title\r\n\r\nid;text;score\r\n1;\"a \"\"b\"\"\r\nc\";1.234,5\r\n2;café;-3\r\n",
      "tokens\tlabels\n['a', '\\u00e9']\t['O' 'B-X']\n\"b c\t[0, 1]\n",
      "\xFF\xFE"
      "a\0 \0\x3D\xD8\x42\xDE|\0x\0\n\0"s};
  return for_readers(examples_ending_in(".csv", untidy), kReaders.size());
}

Seeds json_seeds() {
  const Seeds nested = {
      R"([{"translation": {"source": "a", "target": ["b", "\ud83d\ude42"]}, "id": 1.0}])",
      R"({"data": [{"query": "a", "positive_passages": [{"docid": 7, "title": "t", "text": "b"}],
                    "negative_passages": ["c"], "label": true}]})",
      R"({"tokens": ["a", "b"], "ner_tags": [0, 1], "text": null})",
      "[\"a b\", 1e3]\n[\"c\", 2]\n"};
  return for_readers(examples_ending_in(".jsonl", nested), kReaders.size());
}

Seeds conll_seeds() {
  const Seeds others = {
      "-DOCSTART- -X- O\n\n# id = 1\nEU\tNNP\tB-ORG\n\"\tPU\tO\n\u00A0\nb\tX\tO\n",
      "Sentence #,Word,Tag\n1,a,O\n,\",\",O\n2,b,B-X\n"};
  return for_readers(examples_ending_in(".conll", others), 1);
}

void read_any_records(std::string_view input, const TempDir& folder) {
  read_records(input, folder, kReaders.size());
}

void read_conll(std::string_view input, const TempDir& folder) {
  read_records(input, folder, 1);
}

// The text to encode follows them.
constexpr std::array kTokenizerFiles{"tokenizer_config.json",
                                     "special_tokens_map.json",
                                     "added_tokens.json",
                                     "vocab.txt",
                                     "tokenizer.json",
                                     "spiece.model",
                                     "sentencepiece.bpe.model",
                                     "vocab.json",
                                     "merges.txt"};

Seeds tokenizer_seeds(std::string_view family) {
  Seeds seeds;
  for (const fs::path& form : fixtures_in(family)) {
    if (!fs::is_directory(form)) continue;
    seeds.push_back(pack(form, kTokenizerFiles) +
                    "The cafe\u0301's \uFB01n\t[MASK] 東京🙂<extra_id_1></s> İ\xFF");
  }
  return seeds;
}

void read_tokenizer(std::string_view input, const TempDir& folder) {
  const std::string_view text = unpack(input, kTokenizerFiles, folder);
  const Tokenizer tokenizer = Tokenizer::from_pretrained(folder.path());
  constexpr int64_t kMaxLength = 64;
  const Encoding pair = tokenizer.encode(text, text, kMaxLength);
  require(std::ssize(pair.ids) <= kMaxLength, "a pair is cut to length");
  require(pair.type_ids.empty() || pair.type_ids.size() == pair.ids.size(), "each id has a type");
  const std::vector<int32_t> ids = tokenizer.encode(text).ids;
  const auto is_known = [&](int32_t id) { return id >= 0 && id < tokenizer.vocab_size(); };
  require(std::ranges::all_of(ids, is_known), "ids lie within the vocabulary");
  const Tokens tokens = tokenizer.tokenize_with_offsets(text);
  require(tokens.ids == tokenizer.tokenize(text), "offsets change no id");
  const auto is_inside = [&](TextSpan span) {
    return 0 <= span.begin && span.begin <= span.end && span.end <= std::ssize(text);
  };
  require(std::ranges::all_of(tokens.spans, is_inside), "offsets lie within the text");
  require(is_utf8(tokenizer.decode(ids)), "decoded text is UTF-8");
}

Seeds config_seeds() {
  Seeds seeds;
  for (const fs::path& model : fixtures_in("")) {
    if (fs::exists(model / "config.json")) seeds.push_back(test::read_file(model / "config.json"));
  }
  return seeds;
}

void read_config(std::string_view input, const TempDir& folder) {
  const auto encoder = outline_encoder(Config::read(folder.write("config.json", input)), {});
  require(encoder->vocab_size() > 0, "there is a vocabulary");
}

// Lines of a name, a colon and a value, and then the body.
Seeds hub_seeds() {
  const std::string commit(40, 'a');
  const std::string headers =
      "x-repo-commit:" + commit +
      "\netag:W/\"abc\"\ncontent-length:12\nretry-after:5\n"
      "ratelimit:\"api\";r=0;t=55\nlink:<http://127.0.0.1/next>; rel=\"next\"\n\n";
  return {
      headers + R"({"sha": ")" + commit + R"("})",
      headers +
          R"([{"type": "file", "path": "data/train.csv"}, {"type": "directory", "path": "data"}])"};
}

void read_hub_reply(std::string_view input, const TempDir& folder) {
  const size_t end = std::min(input.find("\n\n"), input.size());
  io::HttpReply reply;
  for (const std::string_view line : split(input.substr(0, end), "\n")) {
    reply.headers[std::string(line.substr(0, line.find(':')))] = line.substr(line.find(':') + 1);
  }
  require(io::requested_wait(reply).count() >= 0, "a wait is not negative");
  require(io::next_page(reply).size() <= input.size(), "a link is part of the reply");
  const std::string url = folder.path();
  const auto stays_inside = [](const fs::path& name) {
    return !name.empty() && name.is_relative() && std::ranges::count(name, "..") == 0;
  };
  const io::RemoteFile file = io::described_file(reply, url);
  require(stays_inside(file.etag) && stays_inside(file.commit), "a file lies in the cache");
  const std::string_view body = trim(input.substr(end));
  if (!body.starts_with('[')) {
    require(stays_inside(io::commit_in(body, url)), "a commit lies in the cache");
    return;
  }
  require(std::ranges::all_of(io::files_in_tree(body, url), stays_inside),
          "a listed file lies in the cache");
}

Seeds card_seeds() {
  return {R"(---
configs:
- config_name: a
  default: true
  data_files:
  - split: train
    path: ["a/train-*", "**/*.csv"]
- config_name: b
  data_dir: b
dataset_info:
- config_name: a
  features:
  - name: label
    dtype: {class_label: {names: {'0': x, '1': y}}}
  - name: tags
    sequence: &tags {class_label: {names: [O, B-X]}}
---
Text
)"};
}

void read_card(std::string_view input, const TempDir& folder) {
  const std::vector<std::string> files{"a/train-0.parquet", "b/test.csv"};
  for (const io::DatasetConfig& config : io::parse_card(input, folder.path().native()).configs) {
    for (const auto& [split, found] : io::find_splits(files, config)) {
      require(!found.empty(), "a split has a file");
    }
  }
}

constexpr auto kTargets = std::to_array<Target>({
    {"safetensors", safetensors_seeds, read_safetensors},
    {"bin", bin_seeds, read_bin},
    {"shards", shard_seeds, read_shards},
    {"csv", csv_seeds, read_any_records},
    {"json", json_seeds, read_any_records},
    {"conll", conll_seeds, read_conll},
    {"config", config_seeds, read_config},
    {"hub", hub_seeds, read_hub_reply},
    {"card", card_seeds, read_card},
    {"wordpiece", [] { return tokenizer_seeds("wordpiece"); }, read_tokenizer},
    {"unigram", [] { return tokenizer_seeds("unigram"); }, read_tokenizer},
    {"bpe", [] { return tokenizer_seeds("bpe"); }, read_tokenizer},
    {"pipelines", [] { return tokenizer_seeds("pipelines"); }, read_tokenizer},
});

}  // namespace

std::span<const Target> targets() {
  return kTargets;
}

bool is_read(const Target& target, std::string_view input, const TempDir& folder) {
  constexpr size_t kLongestMessage = 8192;  // It may list thirty columns.
  const test::LogCapture quiet;
  for (const fs::directory_entry& file : fs::directory_iterator(folder.path())) fs::remove(file);
  try {
    target.read(input, folder);
    return true;
  } catch (const InputError& error) {
    const std::string message = error.what();
    require(message.find(folder.path()) != std::string::npos, "names the file: " + message);
    require(message.size() <= kLongestMessage, "is short: " + message);
    return false;
  }
}

}  // namespace mezzo::fuzz
