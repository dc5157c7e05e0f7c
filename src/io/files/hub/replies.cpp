#include "io/files/hub/replies.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <ctime>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/damage.h"
#include "io/files/hub/names.h"
#include "io/files/json_file.h"

namespace mezzo::io {
namespace {

[[noreturn]] void fail_without(std::string_view url, std::string_view what) {
  fail(
      "{} came without {}: check that HF_ENDPOINT names a Hugging Face Hub and that no proxy or "
      "login page is in the way",
      url, what);
}

std::optional<std::uint64_t> leading_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

// As in `"api";r=0;t=55`: no request remains for 55 seconds.
std::optional<std::uint64_t> seconds_to_reset(std::string limits) {
  std::erase(limits, ' ');
  constexpr std::string_view kSpent = ";r=0;t=";
  const size_t found = limits.find(kSpent);
  return found == std::string::npos ? std::nullopt
                                    : leading_number(limits.substr(found + kSpent.size()));
}

std::string text_at(const nlohmann::json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace

RemoteFile described_file(const HttpReply& reply, const std::string& url) {
  const auto either = [&](const char* linked, const char* own) {
    return reply.header(reply.headers.contains(linked) ? linked : own);
  };
  RemoteFile file{.url = url,
                  .exists = true,
                  .commit = reply.header(kCommitHeader),
                  .etag = either(kLinkedEtagHeader, "etag"),
                  .size = leading_number(either(kLinkedSizeHeader, "content-length"))};
  if (file.etag.starts_with("W/")) file.etag.erase(0, 2);
  std::erase(file.etag, '"');
  if (!is_commit(file.commit) || !is_plain_name(file.etag)) {
    fail_without(url, "a valid commit and ETag");
  }
  return file;
}

std::chrono::seconds requested_wait(const HttpReply& reply) {
  constexpr std::uint64_t kYear = 31'536'000;
  const std::string retry_after = reply.header("retry-after");
  std::optional<std::uint64_t> seconds = seconds_to_reset(reply.header("ratelimit"));
  if (!seconds) seconds = leading_number(retry_after);
  if (!seconds) {
    const std::time_t date = curl_getdate(retry_after.c_str(), nullptr);
    seconds = std::max<std::time_t>(date - std::time(nullptr), 0);
  }
  return std::chrono::seconds(std::min(*seconds, kYear));
}

std::string next_page(const HttpReply& reply) {
  const std::string links = reply.header("link");
  const size_t relation = links.find("rel=\"next\"");
  if (relation == std::string::npos) return "";
  const size_t start = links.rfind('<', relation);
  const size_t end = links.rfind('>', relation);
  return start < end && end != std::string::npos ? links.substr(start + 1, end - start - 1) : "";
}

std::string commit_in(std::string_view body, std::string_view url) {
  std::string commit = text_at(parse_json(body, url), "sha");
  if (!is_commit(commit)) fail_without(url, "a valid commit");
  return commit;
}

std::vector<std::string> files_in_tree(std::string_view body, std::string_view url) {
  const nlohmann::json entries = parse_json(body, url);
  if (!entries.is_array()) fail_without(url, "a list of files");
  std::vector<std::string> files;
  for (const nlohmann::json& entry : entries) {
    if (text_at(entry, "type") != "file") continue;
    if (!is_inner_path(files.emplace_back(text_at(entry, "path")))) {
      fail("{}: \"{}\" cannot be a file of a data set", url, printable(files.back()));
    }
  }
  return files;
}

}  // namespace mezzo::io
