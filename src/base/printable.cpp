#include "base/printable.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <format>

namespace mezzo {
namespace {

// In a URL with a scheme, what comes before the last '@' of its host.
void hide_users_in_urls(std::string& text) {
  for (size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at)) {
    at += 3;
    const std::string_view host =
        std::string_view(text).substr(at, text.find_first_of("/ \"'", at) - at);
    if (const size_t end = host.rfind('@'); end != std::string::npos) text.replace(at, end, "***");
  }
}

// Errors quote these even where they are no valid URL, as when a password holds a slash.
void hide_users_in_variables(std::string& text) {
  for (const char* name :
       {"HF_ENDPOINT", "http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}) {
    const char* value = std::getenv(name);
    std::string_view user = value == nullptr ? "" : value;
    user = user.substr(0, user.rfind('@') + 1);
    if (const size_t scheme = user.find("://"); scheme != std::string::npos) {
      user.remove_prefix(scheme + 3);
    }
    if (user.size() < 2) continue;
    for (size_t at = text.find(user); at != std::string::npos; at = text.find(user, at + 4)) {
      text.replace(at, user.size(), "***@");
    }
  }
}

struct Character {
  char32_t code;
  size_t bytes;  // 0 if the text does not begin with UTF-8.
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1};
  if (lead < 0xC2 || lead > 0xF4 || bytes > text.size()) return {lead, 0};
  char32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if (std::countl_one(byte) != 1) return {lead, 0};
    code = code << 6U | (byte & 0x3FU);
  }
  return {code, bytes};
}

// With the marks that break a line or reverse what follows them.
bool is_control_code(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string safe_to_print(std::string_view text) {
  std::string hidden(text);
  hide_users_in_variables(hidden);
  hide_users_in_urls(hidden);
  std::string shown;
  for (std::string_view rest = hidden; !rest.empty();) {
    const auto [code, bytes] = first_character(rest);
    if (bytes > 0 && !is_control_code(code)) {
      shown += rest.substr(0, bytes);
    } else if (code == '\n' || code == '\t') {
      shown += code == '\n' ? "\\n" : "\\t";
    } else if (bytes > 1) {
      shown += std::format("\\u{:04x}", static_cast<unsigned>(code));
    } else {
      shown += std::format("\\x{:02x}", static_cast<unsigned>(code));
    }
    rest.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return shown;
}

}  // namespace mezzo
