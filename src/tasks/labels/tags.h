#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

// The schemes in which tags mark entities.
namespace mezzo::tasks {

// Not if they are numbers, or parts of speech.
bool form_entities(std::span<const std::string> tags);

// "PER" for B-PER and I-PER, each once. None unless the tags form entities.
std::set<std::string> entity_types(std::span<const std::string> tags);

// Gives a file's tags, the values of `tags`, the prefixes that `classes` use where that loses
// nothing: U-PER is S-PER in IOBES, and B-PER in IOB2.
void write_in_scheme_of(std::span<const std::string> classes,
                        std::map<std::string, std::string>& tags);

}  // namespace mezzo::tasks
