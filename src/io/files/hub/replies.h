#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/hub/http.h"

// Reads what the Hub says. Whatever of it becomes a name in the cache is checked here, and anything
// that is not as it should be is an InputError that names `url`.
namespace mezzo::io {

inline constexpr const char* kCommitHeader = "x-repo-commit";
// A redirect to a large file's storage host describes the file in these two.
inline constexpr const char* kLinkedEtagHeader = "x-linked-etag";
inline constexpr const char* kLinkedSizeHeader = "x-linked-size";

struct RemoteFile {
  std::string url;
  bool exists = false;
  // Empty only for an absent file on a mirror that answers with a bare 404.
  std::string commit;
  std::string etag;
  std::optional<std::uint64_t> size;  // A proxy may leave it out.
};

RemoteFile described_file(const HttpReply& reply, const std::string& url);

// By RateLimit or Retry-After; 0 if neither says.
std::chrono::seconds requested_wait(const HttpReply& reply);

// The URL of a listing's next page, or empty.
std::string next_page(const HttpReply& reply);

// From the bodies of the API's description of a repository, and of one page of its tree.
std::string commit_in(std::string_view body, std::string_view url);
std::vector<std::string> files_in_tree(std::string_view body, std::string_view url);

}  // namespace mezzo::io
