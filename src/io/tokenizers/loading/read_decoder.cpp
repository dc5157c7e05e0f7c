#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/step_fields.h"
#include "io/tokenizers/loading/step_readers.h"

namespace mezzo::tokenizers {

Decoder read_decoder(const JsonDocument& file) {
  return file.read([&](const nlohmann::json& object) {
    Decoder decoder = join_with_spaces;
    const auto steps = steps_of(object, kDecoder, file.origin());
    for (const nlohmann::json* step : steps) {
      const nlohmann::json& type = step->at("type");
      if (type == "ByteLevel") {
        decoder = decode_bytes;
      } else if (type == "Metaspace") {
        const Metaspace metaspace = read_metaspace(*step, file);
        decoder = MetaspaceDecoder{metaspace.marker, metaspace.prefix != Metaspace::Prefix::never};
      } else if (type == "WordPiece") {
        decoder = WordPieceDecoder{step->at("prefix").get<std::string>(),
                                   step->at("cleanup").get<bool>()};
      } else {
        file.refuse_step("decoder", type, "ByteLevel, Metaspace and WordPiece");
      }
    }
    if (steps.size() > 1) file.refuse_step("second decoder", steps[1]->at("type"), "one at a time");
    return decoder;
  });
}

}  // namespace mezzo::tokenizers
