#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/files/hub/http.h"
#include "io/files/hub/settings.h"

namespace mezzo::io {

// What the Hub says about a file. The commit and the etag are safe to use as file names.
struct RemoteFile {
  std::string url;
  bool exists = false;
  // Empty only for an absent file on a mirror that answers with a bare 404.
  std::string commit;
  std::string etag;
  std::uint64_t size = 0;
};

// The Hub's protocol, for one model. A refusal is an InputError that says what to do, and a
// failure worth retrying is a NetworkError.
class HubClient {
 public:
  HubClient(std::string id, HubSettings settings);

  RemoteFile look_up(std::string_view revision, std::string_view filename);

  // Passes exactly file.size bytes to `sink`, or throws.
  void download(const RemoteFile& file, const BodySink& sink);

  [[noreturn]] void fail_unknown_model() const;

 private:
  HttpReply follow_redirects(HttpRequest request);
  void check_status(const HttpReply& reply, std::string_view url) const;

  std::string id_;
  HubSettings settings_;
  HttpClient http_;
};

}  // namespace mezzo::io
