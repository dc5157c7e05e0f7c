#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "io/files/helpers.h"
#include "io/files/mock_server.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo::test {

inline constexpr const char* kModel = "acme/tiny";
inline constexpr const char* kFirstCommit = "1111111111111111111111111111111111111111";
inline constexpr const char* kSecondCommit = "2222222222222222222222222222222222222222";

// A Hub on loopback that holds kModel, and an environment that knows no other Hub, cache, token
// or proxy. A file's ETag is "etag-" and its content.
class MockHub : public testing::Test {
 public:
  MockHub() {
    for (const char* name :
         {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_TOKEN",
          "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
          "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_ETAG_TIMEOUT",
          "HF_HUB_DOWNLOAD_TIMEOUT", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR",
          "REQUESTS_CA_BUNDLE"}) {
      environment.set(name, std::nullopt);
    }
    environment.set("HOME", home.path());
    environment.set("HF_ENDPOINT", server.url());
    environment.set("no_proxy", "*");
  }

  Reply answer(const Request& request) const {
    const std::string prefix = std::string("/") + kModel + "/resolve/";
    if (!request.path.starts_with(prefix)) return {401, {{"X-Error-Code", "RepoNotFound"}}};
    const std::size_t slash = request.path.find('/', prefix.size());
    const std::string revision = request.path.substr(prefix.size(), slash - prefix.size());
    const std::string commit = revision == "main" ? head : revision;
    const auto& files = commits.at(commit);
    const auto file = files.find(request.path.substr(slash + 1));
    if (file == files.end()) {
      return {404, {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", commit}}};
    }
    const std::string& content = file->second;
    return {200, {{"X-Repo-Commit", commit}, {"ETag", "W/\"etag-" + content + '"'}}, content};
  }

  std::map<std::string, std::map<std::string, std::string>> commits = {
      {kFirstCommit, {{"config.json", "config"}, {"weights", "old"}, {"sub/file", "nested"}}},
      {kSecondCommit, {{"config.json", "config"}, {"weights", "new"}}}};
  std::string head = kFirstCommit;
  // Changes a reply before it is sent.
  std::function<void(const Request&, Reply&)> alter = [](const Request&, Reply&) {};

  TempDir home;
  std::filesystem::path cache = home.path() / ".cache/huggingface/hub";
  std::filesystem::path folder = cache / "models--acme--tiny";
  ScopedEnvironment environment;
  LogCapture messages;
  MockServer server{[this](const Request& request) {
    Reply reply = answer(request);
    alter(request, reply);
    return reply;
  }};
};

}  // namespace mezzo::test
