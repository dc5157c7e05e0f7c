#include "io/files/hub/repository.h"

#include <chrono>
#include <cstdint>
#include <format>
#include <stdexcept>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "io/files/status_line.h"
#include "io/limits.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

constexpr int kRetries = 3;
constexpr std::string_view kBranch = "main";

bool is_read_whole(std::string_view filename) {
  return filename.ends_with(".json") || filename.ends_with(".txt") || filename.ends_with(".model");
}

auto with_retries(std::string_view subject, std::chrono::milliseconds pause, auto attempt) {
  for (int retry = 0; retry < kRetries; ++retry, pause *= 2) {
    try {
      return attempt();
    } catch (const NetworkError& error) {
      log(LogLevel::warning, std::format("{}: {}; trying again", subject, error.what()));
    }
    std::this_thread::sleep_for(pause);
  }
  return attempt();
}

}  // namespace

HubRepository::HubRepository(std::string id, HubSettings settings)
    : id_(std::move(id)),
      settings_(std::move(settings)),
      cache_(settings_.cache, id_),
      client_(id_, settings_) {}

std::optional<fs::path> HubRepository::find(std::string_view filename) {
  if (commit_.empty()) commit_ = choose_commit();
  if (auto path = cache_.find(commit_, filename)) return path;
  if (cache_.known_absent(commit_, filename)) return std::nullopt;
  if (offline()) {
    log(LogLevel::warning,
        std::format("{} is not in the cache; assuming that {} has none", filename, id_));
    return std::nullopt;
  }
  try {
    return with_retries(filename, settings_.retry_pause, [&] { return fetch(filename); });
  } catch (const NetworkError& error) {
    throw std::runtime_error(std::format("cannot download {} of {} from {}: {}", filename, id_,
                                         settings_.endpoint, error.what()));
  }
}

std::string HubRepository::choose_commit() {
  if (const std::optional<std::string> cached = cache_.main_commit()) {
    if (offline()) return *cached;
    try {
      return latest_commit();
    } catch (const std::runtime_error& error) {
      log(LogLevel::warning, std::format("using the cached copy of {}: {}", id_, error.what()));
      settings_.offline = true;
      return *cached;
    }
  }
  if (offline()) {
    fail(
        "{} is neither a folder nor a Hub model in the cache {}. Check the name, or unset "
        "HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download it",
        id_, settings_.cache.string());
  }
  try {
    return with_retries(id_, settings_.retry_pause, [&] { return latest_commit(); });
  } catch (const NetworkError& error) {
    fail("{} is neither a folder nor a Hub model in the cache, and {} is out of reach: {}", id_,
         settings_.endpoint, error.what());
  }
}

// Asks for the file that every model has: on a mirror, a missing file and a missing model give
// the same bare 404.
std::string HubRepository::latest_commit() {
  std::string commit = client_.look_up(kBranch, "config.json").commit;
  if (commit.empty()) client_.fail_unknown_model();
  cache_.set_main_commit(commit);
  return commit;
}

std::optional<fs::path> HubRepository::fetch(std::string_view filename) {
  // Ask by commit only once the branch has moved, since a mirror may serve nothing but the branch.
  RemoteFile file = client_.look_up(kBranch, filename);
  const auto from_other_commit = [&] { return !file.commit.empty() && file.commit != commit_; };
  if (from_other_commit()) file = client_.look_up(commit_, filename);
  if (from_other_commit()) throw NetworkError("the server offers it from another commit only");

  if (file.exists) {
    if (is_read_whole(filename)) limits::kModelFileBytes.check(file.size, file.url);
    return cache_.add(filename, file,
                      [&](AtomicFile& output) { download(filename, file, output); });
  }
  // A bare 404 is not recorded: the mirror may lack a file that the Hub has.
  if (!file.commit.empty()) cache_.mark_absent(commit_, filename);
  return std::nullopt;
}

void HubRepository::download(std::string_view filename, const RemoteFile& file,
                             AtomicFile& output) {
  log(LogLevel::info,
      std::format("downloading {} of {} ({})", filename, id_, format_bytes(file.size)));
  StatusLine status;
  const auto start = std::chrono::steady_clock::now();
  std::uint64_t received = 0;
  client_.download(file, [&](std::string_view chunk) {
    output.write(chunk);
    received += chunk.size();
    const auto done = static_cast<double>(received);
    const auto total = static_cast<double>(file.size);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    status.show(std::format("{} {}  {}  {}", filename, format_bar(done / total),
                            format_bytes(received),
                            format_time_left(done, total - done, elapsed.count())));
  });
}

}  // namespace mezzo::io
