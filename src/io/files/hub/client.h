#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <vector>
#include "io/files/hub/http.h"
#include "io/files/hub/replies.h"
#include "io/files/hub/settings.h"

namespace mezzo::io {

// What has arrived so far is of no use, so a retry must start over.
class SpoiltDownload : public NetworkError {
 public:
  using NetworkError::NetworkError;
};

// The Hub's protocol, for one model or data set. A refusal is an InputError that says what to do,
// and a failure worth retrying is a NetworkError.
class HubClient {
 public:
  HubClient(std::string id, HubSettings settings);

  RemoteFile look_up(std::string_view revision, std::string_view filename);

  // Passes the bytes from `offset` to the end to `sink`, or throws.
  void download(const RemoteFile& file, std::uint64_t offset, const BodySink& sink);

  // These two use the API, which a mirror of models may lack.
  std::string commit_of(std::string_view revision);
  std::vector<std::string> list_files(std::string_view commit);

  [[noreturn]] void fail_unknown() const;

 private:
  std::string api_url(std::string_view what, std::string_view revision) const;
  HttpReply ask_api(const std::string& url, std::string& body);
  HttpReply follow_redirects(HttpRequest request);
  void check_status(const HttpReply& reply, std::string_view url) const;

  std::string id_;
  std::string noun_;  // "model" or "data set".
  std::string page_;  // Its URL.
  HubSettings settings_;
  HttpClient http_;
};

}  // namespace mezzo::io
