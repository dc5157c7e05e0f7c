#include "mezzo/metrics/entities.h"

#include <algorithm>
#include <format>
#include <set>
#include <string_view>
#include <tuple>

#include "core/log.h"
#include "io/text/string_utils.h"
#include "metrics/counts.h"

namespace mezzo::metrics {
namespace {

using Sentences = std::vector<std::vector<std::string>>;
using Entity = std::tuple<std::string_view, size_t, size_t>;  // type, first word, end

// As seqeval splits it, the first character is the prefix, whatever it is.
struct Tag {
  char prefix = 'O';
  std::string_view type = "_";

  bool is_any(std::string_view prefixes) const {
    return prefixes.find(prefix) != std::string_view::npos;
  }
  bool is_outside() const { return is_any("O."); }
};

Tag parse_tag(std::string_view text) {
  if (text.empty()) fail("cannot score an empty tag: a word outside any entity has the tag O");
  Tag tag{.prefix = text.front()};
  pop_code_point(text);
  if (const size_t dash = text.find('-'); dash != std::string_view::npos) {
    text.remove_prefix(dash + 1);
  }
  if (!text.empty()) tag.type = text;
  return tag;
}

bool entity_ends_between(const Tag& before, const Tag& after) {
  return before.is_any("ES") || (before.is_any("BI") && after.is_any("BSO")) ||
         (!before.is_outside() && before.type != after.type);
}

bool entity_begins_between(const Tag& before, const Tag& after) {
  return after.is_any("BS") || (after.is_any("IE") && before.is_any("ESO")) ||
         (!after.is_outside() && before.type != after.type);
}

// Words are counted through all sentences, with an O after each.
std::set<Entity> find_entities(const Sentences& sentences) {
  std::set<Entity> found;
  Tag previous;
  size_t word = 0;
  size_t first = 0;
  const auto advance = [&](const Tag& tag) {
    if (entity_ends_between(previous, tag)) found.emplace(previous.type, first, word);
    if (entity_begins_between(previous, tag)) first = word;
    previous = tag;
    ++word;
  };
  for (const std::vector<std::string>& sentence : sentences) {
    for (const std::string& tag : sentence) advance(parse_tag(tag));
    advance(Tag());
  }
  return found;
}

bool follows_a_scheme(const std::string& tag) {
  return tag == "O" || (parse_tag(tag).is_any("BIES") && (tag.size() == 1 || tag[1] == '-'));
}

void warn_of_other_tags(const Sentences& sentences) {
  for (const std::vector<std::string>& sentence : sentences) {
    const auto tag = std::ranges::find_if_not(sentence, follows_a_scheme);
    if (tag == sentence.end()) continue;
    log(LogLevel::warning,
        std::format("the tag {} is not O and has no prefix B-, I-, E- or S-; as in seqeval, its "
                    "first character is taken for one, so the entity scores may mislead",
                    excerpt(*tag)));
    return;
  }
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
  warn_of_other_tags(actual);

  const std::set<Entity> wanted = find_entities(actual);
  std::map<std::string_view, Matches> types;
  for (const Entity& entity : wanted) ++types[std::get<0>(entity)].actual;
  for (const Entity& entity : find_entities(predicted)) {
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

}  // namespace mezzo::metrics
