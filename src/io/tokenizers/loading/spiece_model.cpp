#include "io/tokenizers/loading/spiece_model.h"

#include <sentencepiece_model.pb.h>
#include <sentencepiece_processor.h>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/strings/string_utils.h"
#include "io/tokenizers/loading/token_meter.h"

namespace mezzo::tokenizers {

Vocabulary parse_spiece_model(std::string_view bytes, std::string_view origin) {
  io::reject_git_lfs_pointer(bytes, origin);
  sentencepiece::SentencePieceProcessor processor;
  if (!processor.LoadFromSerializedProto(bytes).ok()) {
    fail("{} is damaged: SentencePiece cannot load it; copy it again", origin);
  }
  const sentencepiece::ModelProto& proto = processor.model_proto();
  // The specs follow the pieces, so a file cut between two pieces loads without them.
  if (!proto.has_normalizer_spec()) fail("{} is damaged: it is cut short; copy it again", origin);
  if (proto.trainer_spec().model_type() != sentencepiece::TrainerSpec::UNIGRAM) {
    fail("{} is a BPE, word or character model, which is not implemented; Mezzo has Unigram",
         origin);
  }

  Vocabulary model{.origin = std::string(origin),
                   .unknown_id = processor.unk_id(),
                   .character_map = proto.normalizer_spec().precompiled_charsmap()};
  TokenMeter meter{std::string(origin)};
  for (int32_t id = 0; id < processor.GetPieceSize(); ++id) {
    const std::string& text = processor.IdToPiece(id);
    meter.add(text);
    if (!is_utf8(text)) fail("{} is damaged: piece {} is not UTF-8", origin, id);
    model.pieces.push_back({text, id, processor.GetScore(id)});
    const bool control = processor.IsControl(id);
    if (control ||
        proto.pieces(id).type() == sentencepiece::ModelProto::SentencePiece::USER_DEFINED) {
      model.symbols.push_back({.content = text, .special = control});
    }
  }
  return model;
}

}  // namespace mezzo::tokenizers
