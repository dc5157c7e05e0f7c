#include "io/files/hub/digest.h"

#include <openssl/evp.h>

#include <array>
#include <format>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "io/files/file.h"

namespace mezzo::io {
namespace {

// Of `start` and then the file, in hexadecimal digits.
std::string digest_of(const EVP_MD* kind, std::string_view start,
                      const std::filesystem::path& file) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  const auto require = [](bool succeeded) {
    if (!succeeded) throw std::runtime_error("OpenSSL cannot compute a digest");
  };
  const auto add = [&](std::string_view bytes) {
    require(EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) == 1);
  };
  require(context && EVP_DigestInit(context.get(), kind) == 1);
  add(start);
  read_chunks(file, add);
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  require(EVP_DigestFinal(context.get(), bytes.data(), &size) == 1);
  std::string digits;
  for (const unsigned char byte : std::span(bytes).first(size))
    digits += std::format("{:02x}", byte);
  return digits;
}

}  // namespace

bool matches_etag(const std::filesystem::path& file, std::string_view etag) {
  constexpr size_t kSha1Digits = 40;
  constexpr size_t kSha256Digits = 64;
  if (etag.find_first_not_of("0123456789abcdef") != std::string_view::npos) return true;
  if (etag.size() == kSha256Digits) return digest_of(EVP_sha256(), "", file) == etag;
  if (etag.size() != kSha1Digits) return true;
  const std::string as_blob = std::format("blob {}", std::filesystem::file_size(file)) + '\0';
  // A mirror without Git hashes the bare content.
  return digest_of(EVP_sha1(), as_blob, file) == etag || digest_of(EVP_sha1(), "", file) == etag;
}

}  // namespace mezzo::io
