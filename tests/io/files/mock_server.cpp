#include "io/files/mock_server.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <format>
#include <sstream>
#include <string_view>
#include <system_error>
#include <utility>

namespace mezzo::test {
namespace {

// Reads up to the blank line that ends a request, or until the client hangs up.
Request read_request(int connection) {
  std::string text;
  for (char c = 0; !text.ends_with("\r\n\r\n") && recv(connection, &c, 1, 0) == 1;) text += c;
  std::istringstream lines(text);
  Request request;
  lines >> request.method >> request.path;
  constexpr std::string_view kAuthorization = "\nAuthorization: ";
  for (std::string line; std::getline(lines, line, '\r');) {
    if (line.starts_with(kAuthorization))
      request.authorization = line.substr(kAuthorization.size());
    if (line.starts_with("\nRange: ")) request.range = line.substr(line.find(' ') + 1);
  }
  return request;
}

}  // namespace

MockServer::MockServer(Handler handler)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 8) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot listen on loopback");
  }
  url_ = std::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  acceptor_ = std::jthread([this] { accept_connections(); });
}

MockServer::~MockServer() {
  shutdown(listener_.get(), SHUT_RDWR);  // makes accept() return
}

std::vector<Request> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::accept_connections() {
  std::vector<std::jthread> workers;
  for (int connection = 0; (connection = accept(listener_.get(), nullptr, nullptr)) >= 0;) {
    workers.emplace_back([this, connection] { serve(io::Descriptor(connection)); });
  }
}

void MockServer::serve(const io::Descriptor& connection) {
  const Request request = read_request(connection.get());
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
  }
  Reply reply = handler_(request);
  if (reply.stall) {
    read_request(connection.get());
    return;
  }
  reply.headers.try_emplace("Content-Length", std::to_string(reply.body.size()));
  std::string text = std::format("HTTP/1.1 {} Mock\r\nConnection: close\r\n", reply.status);
  for (const auto& [name, value] : reply.headers) {
    if (!value.empty() || name != "Content-Length") text += std::format("{}: {}\r\n", name, value);
  }
  text += "\r\n";
  if (request.method != "HEAD") text += reply.body;
  send(connection.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace mezzo::test
