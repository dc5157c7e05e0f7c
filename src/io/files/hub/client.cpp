#include "io/files/hub/client.h"

#include <charconv>
#include <format>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "io/files/hub/names.h"

namespace mezzo::io {
namespace {

constexpr int kMaxRedirects = 10;
constexpr const char* kCommit = "x-repo-commit";
constexpr const char* kErrorCode = "x-error-code";
// A redirect to a large file's storage host describes the file in these two.
constexpr const char* kLinkedEtag = "x-linked-etag";
constexpr const char* kLinkedSize = "x-linked-size";

constexpr std::string_view kHowToLogIn = "set HF_TOKEN or run `hf auth login`";

std::string etag_of(const HttpReply& reply) {
  std::string etag = reply.header(reply.headers.contains(kLinkedEtag) ? kLinkedEtag : "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

// As in refs%2Fpr%2F1.
std::string as_url_segment(std::string_view revision) {
  std::string segment;
  for (const char letter : revision) segment += letter == '/' ? "%2F" : std::string(1, letter);
  return segment;
}

std::optional<std::uint64_t> size_of(const HttpReply& reply) {
  const std::string text =
      reply.header(reply.headers.contains(kLinkedSize) ? kLinkedSize : "content-length");
  std::uint64_t size = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), size);
  return result.ec == std::errc() ? std::optional(size) : std::nullopt;
}

}  // namespace

HubClient::HubClient(std::string id, HubSettings settings)
    : id_(std::move(id)), settings_(std::move(settings)), http_(settings_.ca_bundle) {}

RemoteFile HubClient::look_up(std::string_view revision, std::string_view filename) {
  std::string url = std::format("{}/{}/resolve/{}/{}", settings_.endpoint, id_,
                                as_url_segment(revision), filename);
  const HttpReply reply = follow_redirects({.url = url, .timeout = settings_.lookup_timeout});
  std::string commit = reply.header(kCommit);
  if (reply.status == 404) {
    const std::string code = reply.header(kErrorCode);
    if (code.empty()) return {};
    if (code == "EntryNotFound") return {.commit = is_commit(commit) ? commit : ""};
    if (code == "RevisionNotFound") fail("{} has no branch, tag or commit {}", id_, revision);
  }
  if (reply.redirect.empty()) check_status(reply, url);

  std::string etag = etag_of(reply);
  const std::optional<std::uint64_t> size = size_of(reply);
  if (!is_commit(commit) || !is_plain_name(etag) || !size) {
    fail(
        "{} came without a valid commit, ETag and size: check that HF_ENDPOINT names a Hugging "
        "Face Hub and that no proxy or login page is in the way",
        url);
  }
  return {.url = std::move(url),
          .exists = true,
          .commit = std::move(commit),
          .etag = std::move(etag),
          .size = *size};
}

void HubClient::download(const RemoteFile& file, const BodySink& sink) {
  std::uint64_t received = 0;
  const auto counting_sink = [&](std::string_view chunk) {
    received += chunk.size();
    if (received > file.size) throw NetworkError(std::format("got more than {} bytes", file.size));
    sink(chunk);
  };
  const HttpReply reply = follow_redirects(
      {.url = file.url, .timeout = settings_.download_timeout, .sink = counting_sink});
  if (reply.status == 404) throw NetworkError("the file is no longer there");
  check_status(reply, file.url);
  if (reply.headers.contains(kCommit) && reply.header(kCommit) != file.commit) {
    throw NetworkError("the model changed during the download");
  }
  if (received < file.size) {
    throw NetworkError(std::format("got only {} of {} bytes", received, file.size));
  }
}

void HubClient::fail_unknown_model() const {
  fail("{} is neither a folder nor a model on {}. Check the name; if the model is private, {}", id_,
       settings_.endpoint,
       settings_.token.empty() ? kHowToLogIn : "check that your token may read it");
}

// The last reply, with what the Hub said about the file on the way. A look-up stops early at a
// redirect that says all that is needed.
HttpReply HubClient::follow_redirects(HttpRequest request) {
  HttpReply previous;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    request.token = same_origin(request.url, settings_.endpoint) ? settings_.token : "";
    HttpReply reply = http_.send(request);
    bool described = true;
    for (const char* name : {kCommit, kLinkedEtag, kLinkedSize}) {
      reply.headers.insert(previous.headers.extract(name));
      described = described && reply.headers.contains(name);
    }
    if (reply.redirect.empty() || (described && !request.sink)) return reply;

    if (request.url.starts_with("https:") && !reply.redirect.starts_with("https:")) {
      fail("{} redirects the download of {} away from HTTPS", settings_.endpoint, id_);
    }
    request.url = reply.redirect;
    previous = std::move(reply);
  }
  throw NetworkError("too many redirects");
}

void HubClient::check_status(const HttpReply& reply, std::string_view url) const {
  const long status = reply.status;
  if (status == 200) return;
  if (status == 408 || status == 429 || status >= 500) {
    throw NetworkError(std::format("the server answered with HTTP {}", status));
  }
  const std::string code = reply.header(kErrorCode);
  if (code == "GatedRepo") {
    fail("{0} is a gated model: ask for access at {1}/{0}, then {2}", id_, settings_.endpoint,
         kHowToLogIn);
  }
  if (status == 401 && code.empty() && !settings_.token.empty()) {
    fail("{} rejected your token (HTTP 401) when asked for {}: {} with a valid one",
         settings_.endpoint, id_, kHowToLogIn);
  }
  // The Hub hides whether a private model exists by answering 401 for a missing one too.
  if (status == 401 || status == 404) fail_unknown_model();
  fail(
      "{} is not a folder, and {} answered with HTTP {}. Check the name, and {} with a token "
      "that may read the model",
      id_, url, status, kHowToLogIn);
}

}  // namespace mezzo::io
