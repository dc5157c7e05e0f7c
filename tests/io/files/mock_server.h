#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "io/files/file.h"

namespace mezzo::test {

struct Request {
  std::string method;
  std::string path;
  std::string authorization;
  std::string range;
};

struct Reply {
  int status = 200;
  std::map<std::string, std::string>
      headers;  // Content-Length defaults to the body's size. An empty one is left out
  std::string body;
  bool stall = false;  // send nothing, and wait for the client to give up
};

// An HTTP server on a free loopback port. The handler runs on a new thread for each request.
class MockServer {
 public:
  using Handler = std::function<Reply(const Request&)>;

  explicit MockServer(Handler handler);
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer();

  const std::string& url() const { return url_; }

  // Those since the last call.
  std::vector<Request> take_requests();

 private:
  void accept_connections();
  void serve(const io::Descriptor& connection);

  Handler handler_;
  io::Descriptor listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<Request> requests_;
  std::jthread acceptor_;
};

}  // namespace mezzo::test
