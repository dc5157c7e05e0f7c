#include "io/tokenizers/loading/vocabulary.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/loading/spiece_model.h"
#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/token_meter.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

std::vector<Piece> read_numbered_pieces(const json& ids, const JsonDocument& file) {
  std::vector<Piece> pieces;
  TokenMeter meter(file.origin());
  for (const auto& [text, id] : ids.get_ref<const json::object_t&>()) {
    meter.add(text);
    pieces.push_back({text, file.to_id(id)});
  }
  return pieces;
}

std::vector<Piece> read_scored_pieces(const json& list, const JsonDocument& file) {
  std::vector<Piece> pieces;
  TokenMeter meter(file.origin());
  for (const json& entry : list.get_ref<const json::array_t&>()) {
    const auto id = static_cast<int32_t>(pieces.size());
    pieces.push_back({entry.at(0).get<std::string>(), id, entry.at(1).get<double>()});
    meter.add(pieces.back().text);
  }
  return pieces;
}

// Adds merges to a vocabulary that has all its pieces.
class MergeReader {
 public:
  MergeReader(Vocabulary& vocabulary, std::string origin)
      : merges_(vocabulary.merges), ids_(vocabulary.pieces.size()), origin_(std::move(origin)) {
    for (const Piece& piece : vocabulary.pieces) ids_[piece.text] = piece.id;
  }

  void add(std::string_view left, std::string_view right) {
    merges_.push_back({id_of(left), id_of(right), id_of(std::string(left).append(right))});
    limits::kMerges.check(merges_.size(), origin_);
  }

  void add_line(std::string_view line) {
    if (line.starts_with("#version")) return;
    const std::vector<std::string_view> pieces = split(line, " ", 2);
    if (pieces.size() != 2) {
      fail("{} is damaged: the merge {} is not two pieces", origin_, excerpt(line));
    }
    add(pieces[0], pieces[1]);
  }

 private:
  int32_t id_of(std::string_view piece) const {
    const auto id = ids_.find(piece);
    if (id == ids_.end()) {
      fail(
          "{} has a merge with {}, which the vocabulary lacks; it is damaged or belongs to another "
          "tokenizer",
          origin_, excerpt(piece));
    }
    return id->second;
  }

  std::vector<Merge>& merges_;
  std::unordered_map<std::string_view, int32_t> ids_;
  std::string origin_;
};

void read_listed_merges(const json& list, Vocabulary& vocabulary) {
  MergeReader merges(vocabulary, vocabulary.origin);
  for (const json& merge : list.get_ref<const json::array_t&>()) {
    if (merge.is_string()) {
      merges.add_line(merge.get_ref<const std::string&>());
    } else {
      merges.add(merge.at(0).get_ref<const std::string&>(),
                 merge.at(1).get_ref<const std::string&>());
    }
  }
}

// Of a repeated piece, only the last line counts.
Vocabulary read_vocab_txt(std::string_view rest, const std::string& origin) {
  std::unordered_map<std::string_view, int32_t> ids;
  TokenMeter meter(origin);
  for (int32_t id = 0; !rest.empty(); ++id) {
    const std::string_view line = pop_piece(rest, "\n");
    meter.add(line);
    if (!is_utf8(line)) fail("{}:{}: not UTF-8", origin, id + 1);
    ids[line.substr(0, skip_spaces_back(line, line.size()))] = id;
  }
  Vocabulary vocabulary{.origin = origin};
  vocabulary.pieces.reserve(ids.size());
  for (const auto& [text, id] : ids) vocabulary.pieces.push_back({std::string(text), id});
  return vocabulary;
}

Vocabulary read_vocab_json_and_merges(const TokenizerFiles& files) {
  const JsonDocument file(files, kVocabJson);
  Vocabulary vocabulary{.origin = file.origin()};
  vocabulary.pieces = file.read([&](const json& ids) { return read_numbered_pieces(ids, file); });
  MergeReader merges(vocabulary, files.origin(kMergesTxt));
  for (std::string_view rest = files.content(kMergesTxt); !rest.empty();) {
    std::string_view line = pop_piece(rest, "\n");
    if (line.ends_with('\r')) line.remove_suffix(1);
    merges.add_line(line);
  }
  return vocabulary;
}

}  // namespace

std::optional<int32_t> Vocabulary::find(std::string_view text) const {
  const auto piece = std::ranges::find(pieces, text, &Piece::text);
  return piece == pieces.end() ? std::nullopt : std::optional(piece->id);
}

Vocabulary read_vocabulary(const JsonDocument& pipeline) {
  return pipeline.read([&](const json& object) {
    const std::string type = model_type_of(object);
    const json& model = object["model"];
    Vocabulary vocabulary{.origin = pipeline.origin()};
    if (type == "Unigram") {
      vocabulary.pieces = read_scored_pieces(model.at("vocab"), pipeline);
      const json& unknown = member(model, "unk_id");
      if (!unknown.is_null()) vocabulary.unknown_id = pipeline.to_id(unknown);
    } else if (type == "WordPiece" || type == "BPE") {
      vocabulary.pieces = read_numbered_pieces(model.at("vocab"), pipeline);
      if (type == "BPE") read_listed_merges(model.at("merges"), vocabulary);
    } else {
      pipeline.refuse_step("model", type, "BPE, Unigram and WordPiece");
    }
    return vocabulary;
  });
}

Vocabulary read_vocabulary(const TokenizerFiles& files, std::string_view name) {
  const std::string& bytes = files.content(name);
  if (name == kVocabTxt) return read_vocab_txt(bytes, files.origin(name));
  if (name == kVocabJson) return read_vocab_json_and_merges(files);
  return parse_spiece_model(bytes, files.origin(name));
}

}  // namespace mezzo::tokenizers
