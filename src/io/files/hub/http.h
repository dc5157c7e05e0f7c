#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mezzo::io {

// A failure that may pass if the request is repeated.
class NetworkError : public std::runtime_error {
 public:
  explicit NetworkError(const std::string& message, std::chrono::seconds wait = {})
      : std::runtime_error(message), wait_(wait) {}

  // How long the server has asked to be left alone.
  std::chrono::seconds wait() const { return wait_; }

 private:
  std::chrono::seconds wait_;
};

using BodySink = std::function<void(std::string_view chunk)>;

struct HttpRequest {
  std::string url;
  std::string token;             // empty for none
  std::chrono::seconds timeout;  // for connecting, and for silence after that
  BodySink sink;  // gets the body of a 200 reply and may throw; without one the request is a HEAD
  std::uint64_t offset =
      0;  // the sink gets the body from here on, with or without support for Range
};

struct HttpReply {
  // Empty if the header is absent.
  std::string header(const std::string& lower_case_name) const;

  long status = 0;
  std::map<std::string, std::string> headers;
  std::string redirect;  // an absolute URL, or empty
};

// Sends one request at a time over connections that it keeps open. Follows no redirect.
class HttpClient {
 public:
  HttpClient(std::string ca_bundle, std::string ca_folder);

  // Throws NetworkError unless a whole reply arrives.
  HttpReply send(const HttpRequest& request);

 private:
  std::unique_ptr<void, void (*)(void*)> curl_;
  std::string ca_bundle_;
  std::string ca_folder_;
};

// With each byte escaped that has a meaning in a URL.
std::string url_escaped(std::string_view text);

// Whether both URLs are valid and agree in scheme, host and port.
bool same_origin(const std::string& first, const std::string& second);

}  // namespace mezzo::io
