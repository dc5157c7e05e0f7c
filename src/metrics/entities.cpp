#include "mezzo/metrics/entities.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "metrics/counts.h"
#include "metrics/tag.h"

namespace mezzo::metrics {
namespace {

using Sentences = std::vector<std::vector<std::string>>;
using Entity = std::tuple<std::string_view, size_t, size_t>;  // type, first word, end

// With the prefixes of IOBES, which say all that any scheme does.
Tag in_iobes(std::string_view text) {
  if (text.empty()) fail("cannot score an empty tag: a word outside any entity has the tag O");
  Tag tag = parse_tag(text);
  if (tag.prefix == 'M') tag.prefix = 'I';
  if (tag.prefix == 'L') tag.prefix = 'E';
  if (tag.prefix == 'U') tag.prefix = 'S';
  return tag;
}

bool entity_ends_between(const Tag& before, const Tag& after) {
  return before.is_any("ES") || (before.is_any("BI") && after.is_any("BSO")) ||
         (before.prefix != 'O' && before.type != after.type);
}

bool entity_begins_between(const Tag& before, const Tag& after) {
  return after.is_any("BS") || (after.is_any("IE") && before.is_any("ESO")) ||
         (after.prefix != 'O' && before.type != after.type);
}

// Calls `visit(previous, tag, word)`. Words are counted through all sentences, with an O after
// each.
template <class Visit>
void each_tag(const Sentences& sentences, const Visit& visit) {
  Tag previous;
  size_t word = 0;
  const auto advance = [&](const Tag& tag) { visit(std::exchange(previous, tag), tag, word++); };
  for (const std::vector<std::string>& sentence : sentences) {
    for (const std::string& tag : sentence) advance(in_iobes(tag));
    advance(Tag());
  }
}

// As conlleval and seqeval's default mode read tags: any run of them makes entities.
std::set<Entity> find_entities(const Sentences& sentences) {
  std::set<Entity> found;
  size_t first = 0;
  each_tag(sentences, [&](const Tag& previous, const Tag& tag, size_t word) {
    if (entity_ends_between(previous, tag)) found.emplace(previous.type, first, word);
    if (entity_begins_between(previous, tag)) first = word;
  });
  return found;
}

// As seqeval's strict mode, the only one in which it reads BILOU: U, or B, any I and then L.
std::set<Entity> find_whole_entities(const Sentences& sentences) {
  std::set<Entity> found;
  size_t first = 0;
  bool is_open = false;
  each_tag(sentences, [&](const Tag& previous, const Tag& tag, size_t word) {
    if (tag.is_any("BS")) first = word;
    is_open = tag.is_any("BS") ||
              (is_open && previous.is_any("BI") && tag.is_any("IE") && previous.type == tag.type);
    if (is_open && tag.is_any("ES")) found.emplace(tag.type, first, word + 1);
  });
  return found;
}

bool is_bilou(const Sentences& sentences) {
  return std::ranges::any_of(sentences | std::views::join,
                             [](const std::string& tag) { return parse_tag(tag).is_any("LU"); });
}

MatchScores scores_of(const Matches& matches) {
  return {.precision = matches.precision(),
          .recall = matches.recall(),
          .f1 = matches.f1(),
          .support = static_cast<int64_t>(matches.actual)};
}

}  // namespace

EntityScores entities(const Sentences& actual, const Sentences& predicted) {
  require_one_each(actual.size(), "sentences", predicted.size());
  if (actual.empty()) return {.overall = {kUndefined, kUndefined, kUndefined}};
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i].size() != predicted[i].size()) {
      fail("cannot score sentence {}: it has {} tags and {} predicted ones", i + 1,
           actual[i].size(), predicted[i].size());
    }
  }

  const auto find = is_bilou(actual) ? find_whole_entities : find_entities;
  const std::set<Entity> wanted = find(actual);
  std::map<std::string_view, Matches> types;
  for (const Entity& entity : wanted) ++types[std::get<0>(entity)].actual;
  for (const Entity& entity : find(predicted)) {
    Matches& matches = types[std::get<0>(entity)];
    ++matches.predicted;
    if (wanted.contains(entity)) ++matches.correct;
  }

  EntityScores scores;
  Matches all;
  for (const auto& [type, matches] : types) {
    scores.by_type.emplace(type, scores_of(matches));
    all += matches;
  }
  scores.overall = scores_of(all);
  return scores;
}

std::vector<EntitySpan> entity_spans(const std::vector<std::string>& tags) {
  const Sentences sentences{tags};
  std::vector<EntitySpan> spans;
  for (const auto& [type, first, end] : find_entities(sentences)) {
    spans.push_back({std::string(type), static_cast<int64_t>(first), static_cast<int64_t>(end)});
  }
  std::ranges::sort(spans, {}, &EntitySpan::begin);
  return spans;
}

}  // namespace mezzo::metrics
