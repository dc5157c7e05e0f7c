#include <utility>

#include "io/limits.h"
#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/step_readers.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

// Empty unless the texts that it holds are `texts`: "A", or "AB".
std::optional<Frame> read_template(const json& items, const json& special_tokens,
                                   std::string_view texts, const JsonDocument& file) {
  Frame frame;
  std::string seen;
  for (const json& item : items) {
    const bool is_text = item.contains("Sequence");
    const json& part = item.at(is_text ? "Sequence" : "SpecialToken");
    const std::string name = part.at("id").get<std::string>();
    const int32_t type = file.to_id(part.at("type_id"));
    if (is_text) {
      (seen.empty() ? frame.first_type : frame.second_type) = type;
      seen += name;
      continue;
    }
    auto& later = seen == texts ? frame.after : frame.between;
    for (const json& id : special_tokens.at(name).at("ids")) {
      (seen.empty() ? frame.before : later).push_back({file.to_id(id), type});
      limits::kFrameTokens.check(frame.size(), file.origin());
    }
  }
  return seen == texts ? std::optional(std::move(frame)) : std::nullopt;
}

void read_templates(const json& step, const JsonDocument& file, PostProcessor& processor) {
  const json& specials = step.at("special_tokens");
  const std::optional<Frame> single = read_template(step.at("single"), specials, "A", file);
  if (!single) file.refuse("single", step["single"]);
  processor.single = *single;
  const std::optional<Frame> pair = read_template(step.at("pair"), specials, "AB", file);
  const bool alike = pair && pair->before.size() == single->before.size() &&
                     pair->after.size() == single->after.size();
  processor.pair = alike ? pair : std::nullopt;
}

void read_frames(const json& step, const JsonDocument& file, PostProcessor& processor) {
  const json& type = step["type"];
  if (type == "TemplateProcessing") {
    read_templates(step, file, processor);
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") {
    file.refuse_step("post-processor", type,
                     "BertProcessing, ByteLevel, RobertaProcessing and TemplateProcessing");
  }
  const Frame::Special cls{file.to_id(step.at("cls").at(1))};
  const Frame::Special sep{file.to_id(step.at("sep").at(1))};
  processor.single = {.before = {cls}, .after = {sep}};
  processor.pair =
      type == "BertProcessing"
          ? Frame{.before = {cls}, .between = {sep}, .second_type = 1, .after = {{sep.id, 1}}}
          : Frame{.before = {cls}, .between = {sep, sep}, .after = {sep}};
}

}  // namespace

PostProcessor read_post_processor(const JsonDocument& file) {
  return file.read([&](const json& object) {
    PostProcessor processor;
    bool framed = false;
    for (const json* step : steps_of(object, kPostProcessor, file.origin())) {
      const json& type = step->at("type");
      if ((type == "ByteLevel" || type == "RobertaProcessing") &&
          step->at("trim_offsets").get<bool>()) {
        processor.trims.push_back({step->at("add_prefix_space").get<bool>()});
      }
      if (type == "ByteLevel") continue;
      read_frames(*step, file, processor);
      if (std::exchange(framed, true)) {
        file.refuse_step("second post-processor", type, "one that adds special tokens");
      }
    }
    return processor;
  });
}

}  // namespace mezzo::tokenizers
