#include "cli/option_names.h"

#include <string>
#include <string_view>

#include "mezzo/core/log.h"

namespace mezzo::cli {
namespace {

std::string as_flag(std::string_view option, std::string_view value) {
  std::string flag = "--";
  if (option == "precision") return flag.append(value);
  if (option == "eval_precision") return flag.append(value).append("_full_eval");
  if (value == "true" || value == "latest_checkpoint") value = "True";
  if (value == "false") value = "False";
  return flag.append(option).append(value.empty() ? "" : " ").append(value);
}

}  // namespace

void name_options_as_flags() {
  set_option_naming(as_flag);
}

}  // namespace mezzo::cli
