#include "tasks/input/corpus.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "base/fail.h"
#include "io/files/checksum.h"
#include "io/questions/retrieval.h"
#include "io/strings/string_utils.h"
#include "mezzo/models/retrieval_set.h"

namespace mezzo::tasks {
namespace {

InputFile as_corpus(const std::filesystem::path& path) {
  return {.split = Split::validation, .path = path};
}

RecordReader<Passage> in_one_piece(std::vector<Passage> passages) {
  return [piece = std::optional(RecordPiece<Passage>{{.rows = std::move(passages)}})]() mutable {
    return std::exchange(piece, std::nullopt);
  };
}

}  // namespace

Corpus::Corpus(const Options& options)
    : file_(
          options, as_corpus(options.corpus_file),
          [&] { return open_corpus(data_file(options, options.corpus_file)); },
          [&] {
            return recipe_of(options, as_corpus(options.corpus_file), {},
                             std::array{std::string("corpus")});
          }) {
  index_ids();
}

Corpus::Corpus(const Options& options, const std::string& name, std::span<const Query> records)
    : file_(
          options, as_corpus(name), [&] { return in_one_piece(distinct_passages(records)); },
          [] { return std::string(); }) {
  index_ids();
}

void Corpus::index_ids() {
  const io::Stored<Passage>& rows = file_.rows();
  int64_t row = 0;
  rows.each(rows.size(), [&](const Passage& passage) {
    if (!passage.id.empty()) rows_by_hash_.emplace_back(io::hash_of(passage.id), row);
    ++row;
  });
  std::ranges::sort(rows_by_hash_);
  for (size_t i = 1; i < rows_by_hash_.size(); ++i) {
    if (rows_by_hash_[i - 1].first != rows_by_hash_[i].first) continue;
    const Passage first = rows[rows_by_hash_[i - 1].second];
    const Passage second = rows[rows_by_hash_[i].second];
    if (first.id != second.id) continue;
    const Places places = file_.places();
    fail("{}: the id {} is {} too; give each passage its own", places.of(second.line),
         excerpt(second.id), places.beside(first.line));
  }
}

std::optional<int64_t> Corpus::row_of(const std::string& id) const {
  const auto hash = &std::pair<uint64_t, int64_t>::first;
  for (const auto& [key, row] :
       std::ranges::equal_range(rows_by_hash_, io::hash_of(id), {}, hash)) {
    if (file_.rows()[row].id == id) return row;
  }
  return std::nullopt;
}

std::optional<Passage> Corpus::find(const std::string& id) const {
  const std::optional<int64_t> row = row_of(id);
  return row ? std::optional(file_.rows()[*row]) : std::nullopt;
}

int64_t Corpus::Part::row_of(int64_t place, int64_t corpus_size) const {
  if (place < 0) return place;
  return place < std::ssize(rows) ? rows[place] : corpus_size + place;
}

// All that have the id of a query, or the id or the text of a positive.
Corpus::Part Corpus::part_for(std::span<const Query> records) const {
  const auto marks_of = [](const Passage& passage) {
    return std::array{io::hash_of(passage.id), io::hash_of(full_text(passage)),
                      io::hash_of(trim(passage.text))};
  };
  std::unordered_set<uint64_t> wanted;
  for (const Query& query : records) {
    wanted.insert(io::hash_of(query.id));
    for (const Passage& positive : query.positives) {
      for (const uint64_t mark : marks_of(positive)) wanted.insert(mark);
    }
  }
  Part part;
  int64_t row = 0;
  file_.rows().each(file_.rows().size(), [&](const Passage& passage) {
    const auto marks = marks_of(passage);
    const auto is_wanted = [&](uint64_t mark) { return wanted.contains(mark); };
    if (std::any_of(marks.begin() + (passage.id.empty() ? 1 : 0), marks.end(), is_wanted)) {
      part.passages.push_back(passage);
      part.rows.push_back(row);
    }
    ++row;
  });
  return part;
}

std::vector<Corpus::Judged> Corpus::judge(std::span<const Query> records) const {
  const Part part = part_for(records);
  std::map<std::pair<std::string_view, std::string_view>, double> grades;
  for (const Query& query : records) {
    for (const Passage& positive : query.positives)
      grades[{trim(query.text), positive.id}] = positive.grade;
  }
  std::vector<Judged> all;
  for (const auto& [record, relevant] : judge_queries(records, part.passages)) {
    std::vector<double> of_missing;
    for (const Passage& positive : records[record].positives) {
      if (!row_of(positive.id)) of_missing.push_back(positive.grade);
    }
    metrics::Ranking& ranking = all.emplace_back(Judged{record}).ranking;
    for (const int64_t place : relevant) {
      ranking.relevant.push_back(part.row_of(place, file_.rows().size()));
      double& gain = ranking.gains.emplace_back(1);
      if (place < std::ssize(part.passages)) {
        const auto found = grades.find({trim(records[record].text), part.passages[place].id});
        if (found != grades.end()) gain = found->second;
      } else if (!of_missing.empty()) {
        gain = of_missing.back();
        of_missing.pop_back();
      }
    }
  }
  return all;
}

std::vector<int64_t> Corpus::own_rows(std::span<const Query> records) const {
  const Part part = part_for(records);
  std::vector<int64_t> rows = find_in_corpus(records, part.passages);
  for (int64_t& row : rows) row = part.row_of(row, 0);
  return rows;
}

std::vector<int64_t> Corpus::own_rows(std::span<const Passage> queries) const {
  std::vector<int64_t> rows;
  for (const Passage& query : queries) {
    const int64_t row = row_of(query.id).value_or(-1);
    const bool is_itself =
        row >= 0 &&
        find_in_corpus(std::span(&query, 1), std::array{file_.rows()[row]}).front() == 0;
    rows.push_back(is_itself ? row : -1);
  }
  return rows;
}

}  // namespace mezzo::tasks
