#include "io/files/hub/settings.h"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/hub/names.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

using Names = std::initializer_list<const char*>;

HubOptions hub_options;

// The first that is set and not empty.
std::optional<std::string> variable(Names names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return std::nullopt;
}

bool flag(Names names) {
  const std::string value = variable(names).value_or("");
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"}, [&](const char* word) {
    return strcasecmp(value.c_str(), word) == 0;
  });
}

// Empty for a user without one, as in some containers.
fs::path home_folder() {
  if (const auto home = variable({"HOME"})) return *home;
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : "";
}

fs::path path_variable(Names names, const fs::path& fallback) {
  const auto value = variable(names);
  if (!value) return fallback;
  return value->starts_with("~/") ? home_folder() / value->substr(2) : fs::path(*value);
}

std::chrono::seconds timeout_variable(const char* name, std::chrono::seconds fallback) {
  constexpr std::uint64_t kLongest = 36'000;  // libcurl rejects huge values
  const std::string text = variable({name}).value_or("0");
  std::uint64_t seconds = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec != std::errc()) {
    fail("{} must be a number of seconds, not \"{}\"", name, text);
  }
  return seconds == 0 ? fallback : std::chrono::seconds(std::min(seconds, kLongest));
}

std::string read_endpoint() {
  std::string endpoint = variable({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    fail("HF_ENDPOINT must be a URL that starts with https:// or http://, not \"{}\"", endpoint);
  }
  return endpoint;
}

std::string read_token(const fs::path& hf_home) {
  std::string token = hub_options.token;
  if (token.empty() && flag({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  if (token.empty()) token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or("");
  const fs::path file = path_variable({"HF_TOKEN_PATH"}, hf_home / "token");
  if (token.empty() && access(file.c_str(), R_OK) == 0) token = read_file(file);
  // A line break would end the request's header.
  std::erase_if(token, [](unsigned char c) { return std::isspace(c) != 0; });
  return token;
}

}  // namespace

fs::path chosen_cache() {
  return hub_options.cache;
}

fs::path user_cache() {
  return path_variable({"XDG_CACHE_HOME"}, home_folder() / ".cache");
}

HubSettings HubSettings::from_environment() {
  const fs::path hf_home = path_variable({"HF_HOME"}, user_cache() / "huggingface");
  HubSettings settings{
      .endpoint = read_endpoint(),
      .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hf_home / "hub"),
      .token = read_token(hf_home),
      .ca_bundle = variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}).value_or(""),
      .ca_folder = variable({"SSL_CERT_DIR"}).value_or(""),
      .offline = flag({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
  };
  if (!hub_options.cache.empty()) settings.cache = hub_options.cache;
  if (!hub_options.revision.empty()) settings.revision = hub_options.revision;
  settings.lookup_timeout = timeout_variable("HF_HUB_ETAG_TIMEOUT", settings.lookup_timeout);
  settings.download_timeout =
      timeout_variable("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_timeout);
  return settings;
}

}  // namespace mezzo::io

namespace mezzo {

void set_hub_options(HubOptions options) {
  if (!options.revision.empty() && !io::is_plain_path(options.revision)) {
    fail("the revision '{}' is not the name of a branch, tag or commit", options.revision);
  }
  io::hub_options = std::move(options);
}

}  // namespace mezzo
