#include "io/files/hub/client.h"

#include <algorithm>
#include <format>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/fail.h"
#include "io/files/hub/names.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

constexpr int kMaxRedirects = 10;
constexpr const char* kErrorCode = "x-error-code";

constexpr std::string_view kHowToLogIn = "set HF_TOKEN or run `hf auth login`";

std::string as_url_path(std::string_view filename) {
  std::string path;
  for (const auto segment : std::views::split(filename, '/')) {
    path += '/' + url_escaped({segment.begin(), segment.end()});
  }
  return path;
}

}  // namespace

HubClient::HubClient(std::string id, HubSettings settings)
    : id_(std::move(id)),
      noun_(settings.kind == RepositoryKind::model ? "model" : "data set"),
      page_(settings.endpoint + (settings.kind == RepositoryKind::model ? "/" : "/datasets/") +
            id_),
      settings_(std::move(settings)),
      http_(settings_.ca_bundle, settings_.ca_folder) {}

RemoteFile HubClient::look_up(std::string_view revision, std::string_view filename) {
  const std::string url =
      std::format("{}/resolve/{}{}", page_, url_escaped(revision), as_url_path(filename));
  const HttpReply reply = follow_redirects({.url = url, .timeout = settings_.lookup_timeout});
  if (reply.status == 404) {
    const std::string code = reply.header(kErrorCode);
    const std::string commit = reply.header(kCommitHeader);
    if (code.empty()) return {};
    if (code == "EntryNotFound") return {.commit = is_commit(commit) ? commit : ""};
    if (code == "RevisionNotFound") fail("{} has no branch, tag or commit {}", id_, revision);
  }
  if (reply.redirect.empty()) check_status(reply, url);
  return described_file(reply, url);
}

void HubClient::download(const RemoteFile& file, std::uint64_t offset, const BodySink& sink) {
  std::uint64_t received = offset;
  const auto counting_sink = [&](std::string_view chunk) {
    received += chunk.size();
    if (received > file.size.value_or(received)) {
      throw SpoiltDownload(std::format("got more than {} bytes", file.size.value_or(0)));
    }
    sink(chunk);
  };
  const HttpReply reply = follow_redirects({.url = file.url,
                                            .timeout = settings_.download_timeout,
                                            .sink = counting_sink,
                                            .offset = offset});
  if (reply.status == 404) throw NetworkError("the file is no longer there");
  if (reply.status == 416) throw SpoiltDownload("the server cannot go on with the file");
  if (reply.status != 206) check_status(reply, file.url);
  if (reply.headers.contains(kCommitHeader) && reply.header(kCommitHeader) != file.commit) {
    throw SpoiltDownload(std::format("the {} changed during the download", noun_));
  }
  if (received < file.size.value_or(0)) {
    throw NetworkError(std::format("got only {} of {} bytes", received, file.size.value_or(0)));
  }
}

std::string HubClient::commit_of(std::string_view revision) {
  const std::string url = api_url("revision", revision);
  std::string body;
  const HttpReply reply = ask_api(url, body);
  if (reply.header(kErrorCode) == "RevisionNotFound") {
    fail("{} has no branch, tag or commit {}", id_, revision);
  }
  check_status(reply, url);
  return commit_in(body, url);
}

std::vector<std::string> HubClient::list_files(std::string_view commit) {
  constexpr int kMaxPages = 1000;
  std::vector<std::string> files;
  std::string url = api_url("tree", commit) + "?recursive=true";
  for (int page = 0; !url.empty(); ++page) {
    if (page == kMaxPages) limits::kDatasetFiles.refuse(id_);
    std::string body;
    const HttpReply reply = ask_api(url, body);
    check_status(reply, url);
    std::ranges::move(files_in_tree(body, url), std::back_inserter(files));
    limits::kDatasetFiles.check(files.size(), id_);
    // A mirror may pass the Hub's own link on. Only its query is new.
    const std::string next = next_page(reply);
    const size_t query = next.find('?');
    url = query == std::string::npos ? "" : api_url("tree", commit) + next.substr(query);
  }
  return files;
}

std::string HubClient::api_url(std::string_view what, std::string_view revision) const {
  return std::format("{}/api/{}/{}/{}/{}", settings_.endpoint,
                     settings_.kind == RepositoryKind::model ? "models" : "datasets", id_, what,
                     url_escaped(revision));
}

HttpReply HubClient::ask_api(const std::string& url, std::string& body) {
  const auto keep = [&](std::string_view chunk) {
    limits::kReplyBytes.check(body.append(chunk).size(), url);
  };
  return follow_redirects({.url = url, .timeout = settings_.lookup_timeout, .sink = keep});
}

void HubClient::fail_unknown() const {
  fail("{0} is neither a folder nor a {1} on {2}. Check the name; if the {1} is private, {3}", id_,
       noun_, settings_.endpoint,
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
    for (const char* name : {kCommitHeader, kLinkedEtagHeader, kLinkedSizeHeader}) {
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
    throw NetworkError(std::format("the server answered with HTTP {}", status),
                       requested_wait(reply));
  }
  const std::string code = reply.header(kErrorCode);
  if (code == "GatedRepo") {
    fail("{} is a gated {}: ask for access at {}, then {}", id_, noun_, page_, kHowToLogIn);
  }
  if (status == 401 && code.empty() && !settings_.token.empty()) {
    fail("{} rejected your token (HTTP 401) when asked for {}: {} with a valid one",
         settings_.endpoint, id_, kHowToLogIn);
  }
  // The Hub hides whether a private model exists by answering 401 for a missing one too.
  if (status == 401 || status == 404) fail_unknown();
  fail(
      "{} is not a folder, and {} answered with HTTP {}. Check the name, and {} with a token "
      "that may read the {}",
      id_, url, status, kHowToLogIn, noun_);
}

}  // namespace mezzo::io
