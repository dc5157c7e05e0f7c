#include "io/files/read_tap.h"

#include <utility>

namespace mezzo::io {
namespace {

thread_local const ReadTap* latest_tap = nullptr;

}  // namespace

ReadTap::ReadTap(Observer observer)
    : observer_(std::move(observer)), hidden_(std::exchange(latest_tap, this)) {}

ReadTap::~ReadTap() {
  latest_tap = hidden_;
}

void ReadTap::notify(const std::filesystem::path& path, std::string_view chunk) {
  if (latest_tap != nullptr) latest_tap->observer_(path, chunk);
}

}  // namespace mezzo::io
