#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace mezzo::tokenizers {

// Something to search texts for. Threads may share one. Errors are InputErrors that name `origin`.
class Pattern {
 public:
  static Pattern literal(std::string_view text, std::string origin);
  static Pattern from_pcre(std::string_view expression, std::string origin);
  // The syntax of tokenizer.json. Refuses what PCRE2 would read in another way.
  static Pattern from_oniguruma(std::string_view expression, std::string origin);

  // Calls `visit(begin, end)` from left to right. Throws if the search backtracks too much.
  void for_each_match(std::string_view utf8,
                      const std::function<void(size_t, size_t)>& visit) const;

 private:
  Pattern(std::string_view expression, uint32_t options, std::string origin);

  std::shared_ptr<pcre2_real_code_8> code_;
  std::string origin_;
};

}  // namespace mezzo::tokenizers
