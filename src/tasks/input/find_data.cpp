#include "tasks/input/find_data.h"

#include <array>
#include <system_error>
#include <utility>

#include "io/datasets/dataset.h"

namespace mezzo::tasks {
namespace {

namespace fs = std::filesystem;

struct SplitOptions {
  fs::path Options::* file;
  const char* name;
};

// By Split.
constexpr auto kSplitOptions =
    std::to_array<SplitOptions>({{&Options::train_file, "train_split_name"},
                                 {&Options::validation_file, "validation_split_name"},
                                 {&Options::test_file, "test_split_name"}});

fs::path publish(Options& options, const DataFile& file) {
  return options.published.insert_or_assign(file.path, file).first->first;
}

void take_beir_files(Options& options, const io::Dataset& folder) {
  options.queries_file = publish(options, folder.files_of("queries", "dataset_name"));
  if (options.corpus_file.empty())
    options.corpus_file = publish(options, folder.files_of("corpus", "dataset_name"));
  options.given.insert("corpus_file");
}

void take_splits(Options& options, const DatasetChoice& choice) {
  const io::Dataset dataset(choice.name, choice.config, choice.revision);
  if (dataset.is_beir()) take_beir_files(options, dataset);
  for (const auto& [split, name] : choice.splits) {
    const auto [member, option] = kSplitOptions.at(static_cast<size_t>(split));
    const bool takes_all_queries = dataset.is_beir() && split == Split::test;
    options.*member =
        takes_all_queries ? options.queries_file : publish(options, dataset.files_of(name, option));
    if (dataset.is_beir() && !takes_all_queries) options.qrels.insert(options.*member);
  }
}

// Such as scifact/qrels/test.tsv, as a file.
void take_if_qrels(Options& options, const fs::path& file) {
  if (file.empty() || options.published.contains(file)) return;
  const fs::path qrels = fs::absolute(file).lexically_normal().parent_path();
  std::error_code ignored;
  if (qrels.filename() != "qrels" || !fs::is_regular_file(file, ignored) ||
      !fs::exists(qrels.parent_path() / "queries.jsonl", ignored))
    return;
  const io::Dataset folder(fs::proximate(qrels.parent_path()), "", "");
  if (!folder.is_beir()) return;
  take_beir_files(options, folder);
  options.qrels.insert(file);
}

}  // namespace

void find_data(Options& options) {
  if (const DatasetChoice& corpus = options.corpus; !corpus.name.empty()) {
    const io::Dataset dataset(corpus.name, corpus.config, corpus.revision);
    options.corpus_file =
        publish(options, dataset.files_of(corpus.splits.at(Split::train), "corpus_split"));
  }
  if (!options.dataset.name.empty()) take_splits(options, options.dataset);
  options.corpus = options.dataset = {};
  take_if_qrels(options, options.train_file);
  take_if_qrels(options, options.validation_file);
}

}  // namespace mezzo::tasks
