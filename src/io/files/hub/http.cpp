#include "io/files/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <exception>
#include <format>
#include <utility>

#include "base/letter_case.h"

namespace mezzo::io {
namespace {

CURL* new_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) throw std::runtime_error("cannot start libcurl");
  return curl;
}

template <class Value>
void set_option(CURL* curl, CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(curl, option, value); code != CURLE_OK) {
    throw std::runtime_error(std::format("libcurl rejects option {}: {}", static_cast<int>(option),
                                         curl_easy_strerror(code)));
  }
}

long status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

HttpReply reply_of(CURL* curl) {
  HttpReply reply{.status = status_of(curl)};
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr) {
    reply.headers.emplace(ascii_lower(header->name), header->value);
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) reply.redirect = redirect;
  return reply;
}

struct Transfer {
  CURL* curl;
  const BodySink* sink;
  std::uint64_t offset;
  std::uint64_t skipped = 0;
  std::exception_ptr error;  // an exception must not unwind through libcurl
};

void deliver(Transfer& transfer, std::string_view chunk) {
  const long status = status_of(transfer.curl);
  if (status == 206) {
    curl_header* range = nullptr;
    if (curl_easy_header(transfer.curl, "Content-Range", 0, CURLH_HEADER, -1, &range) !=
            CURLHE_OK ||
        !std::string_view(range->value).starts_with(std::format("bytes {}-", transfer.offset))) {
      throw NetworkError("the server sent another part of the file than was asked for");
    }
  } else if (status == 200) {
    const std::uint64_t known = std::min(transfer.offset - transfer.skipped, chunk.size());
    transfer.skipped += known;
    chunk.remove_prefix(known);
  } else {
    return;
  }
  (*transfer.sink)(chunk);
}

std::size_t receive(char* data, std::size_t /*always 1*/, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    deliver(transfer, {data, size});
    return size;
  } catch (...) {
    transfer.error = std::current_exception();
    return 0;
  }
}

// Empty if the URL is not valid.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  std::string origin;
  for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return "";
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    origin.append(text).push_back(' ');
  }
  return ascii_lower(origin);
}

}  // namespace

std::string HttpReply::header(const std::string& lower_case_name) const {
  const auto found = headers.find(lower_case_name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(std::string ca_bundle, std::string ca_folder)
    : curl_(new_handle(), curl_easy_cleanup),
      ca_bundle_(std::move(ca_bundle)),
      ca_folder_(std::move(ca_folder)) {}

HttpReply HttpClient::send(const HttpRequest& request) {
  CURL* curl = curl_.get();
  Transfer transfer{.curl = curl, .sink = &request.sink, .offset = request.offset};
  std::array<char, CURL_ERROR_SIZE> message{};
  const auto timeout = static_cast<long>(request.timeout.count());

  curl_easy_reset(curl);  // forgets the last request's token
  set_option(curl, CURLOPT_URL, request.url.c_str());
  set_option(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  set_option(curl, CURLOPT_USERAGENT, "mezzo");
  set_option(curl, CURLOPT_NOBODY, request.sink ? 0L : 1L);
  set_option(curl, CURLOPT_NOSIGNAL, 1L);
  set_option(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  set_option(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set_option(curl, CURLOPT_LOW_SPEED_TIME, timeout);
  set_option(curl, CURLOPT_WRITEFUNCTION, receive);
  set_option(curl, CURLOPT_WRITEDATA, &transfer);
  set_option(curl, CURLOPT_ERRORBUFFER, message.data());
  if (!ca_bundle_.empty()) set_option(curl, CURLOPT_CAINFO, ca_bundle_.c_str());
  if (!ca_folder_.empty()) set_option(curl, CURLOPT_CAPATH, ca_folder_.c_str());
  if (request.offset > 0)
    set_option(curl, CURLOPT_RANGE, std::format("{}-", request.offset).c_str());
  if (!request.token.empty()) {
    set_option(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set_option(curl, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }

  const CURLcode code = curl_easy_perform(curl);
  set_option<char*>(curl, CURLOPT_ERRORBUFFER, nullptr);  // closing a connection may write to it
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (code != CURLE_OK) {
    throw NetworkError(message.front() != '\0' ? message.data() : curl_easy_strerror(code));
  }
  return reply_of(curl);
}

std::string url_escaped(std::string_view text) {
  const std::string terminated(text);
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, terminated.c_str(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

bool same_origin(const std::string& first, const std::string& second) {
  const std::string origin = origin_of(first);
  return !origin.empty() && origin == origin_of(second);
}

}  // namespace mezzo::io
