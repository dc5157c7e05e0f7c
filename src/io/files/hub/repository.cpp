#include "io/files/hub/repository.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <format>
#include <functional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/printable.h"
#include "io/files/hub/digest.h"
#include "io/files/hub/names.h"
#include "io/files/status_line.h"
#include "io/limits.h"
#include "mezzo/core/log.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;

constexpr int kRetries = 3;

// A client downloads one of the files that hold the weights or the vocabulary. Whichever is in the
// cache gives the same model, and a load that finds none fails.
constexpr auto kAlternatives = std::to_array<std::string_view>(
    {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
     "pytorch_model.bin.index.json", "tokenizer.json", "vocab.txt", "spiece.model",
     "sentencepiece.bpe.model", "vocab.json", "merges.txt"});

// Few models have these, or tokenizer_config.json repeats them, so other clients may never ask.
constexpr auto kSeldomNeeded =
    std::to_array<std::string_view>({"mezzo.json", "special_tokens_map.json", "added_tokens.json"});

bool is_read_whole(std::string_view filename) {
  return filename.ends_with(".json") || filename.ends_with(".txt") || filename.ends_with(".model");
}

// An attempt that `advances` the work earns all the retries again.
auto with_retries(
    std::string_view subject, std::chrono::milliseconds first_pause, auto attempt,
    const std::function<bool()>& advances = [] { return false; }) {
  constexpr std::chrono::minutes kLongestWait{10};
  for (int retry = 0;; ++retry) {
    try {
      return attempt();
    } catch (const NetworkError& error) {
      if (advances()) retry = 0;
      if (retry == kRetries || error.wait() > kLongestWait) throw;
      const bool must_wait = error.wait().count() > 0;
      log(LogLevel::warning,
          std::format("{}: {}; trying again{}", subject, error.what(),
                      must_wait ? std::format(" in {} s, as it asks", error.wait().count()) : ""));
      std::this_thread::sleep_for(error.wait() + first_pause * (1 << retry));
    }
  }
}

}  // namespace

HubRepository::HubRepository(std::string id, HubSettings settings,
                             std::shared_ptr<SharedCommit> shared)
    : id_(std::move(id)),
      settings_(std::move(settings)),
      cache_(settings_.cache, id_, settings_.kind),
      client_(id_, settings_),
      shared_(std::move(shared)) {}

void HubRepository::fix_commit() {
  if (!commit_.empty()) return;
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->commit.empty()) shared_->commit = choose_commit();
  commit_ = shared_->commit;
}

std::vector<std::string> HubRepository::list() {
  fix_commit();
  if (auto known = cache_.listing(commit_)) return *std::move(known);
  if (offline()) {
    fail("the cache has no list of the files of {}. Run once with access to the Hub. {}", id_,
         advice_to_use_snapshot());
  }
  try {
    const auto ask = [&] { return client_.list_files(commit_); };
    std::vector<std::string> files = with_retries(id_, settings_.retry_pause, ask);
    cache_.set_listing(commit_, files);
    return files;
  } catch (const NetworkError& error) {
    throw std::runtime_error(safe_to_print(std::format("cannot list the files of {} on {}: {}", id_,
                                                       settings_.endpoint, error.what())));
  }
}

std::optional<fs::path> HubRepository::find(std::string_view filename) {
  fix_commit();
  if (auto path = cache_.find(commit_, filename)) return path;
  if (cache_.known_absent(commit_, filename)) return std::nullopt;
  if (offline()) {
    require_absent(filename);
    return std::nullopt;
  }

  const bool was_absent = cache_.evidence(commit_, filename) == HubCache::Evidence::absent;
  if (was_absent && shared_->out_of_reach) return std::nullopt;
  if (!was_absent) cache_.record(commit_, filename, HubCache::Evidence::wanted);
  try {
    return fetch(filename);
  } catch (const NetworkError& error) {
    throw std::runtime_error(safe_to_print(
        std::format("cannot download {} of {} from {}: {}{}", filename, id_, settings_.endpoint,
                    error.what(), shared_->out_of_reach ? ". " + advice_to_use_snapshot() : "")));
  }
}

void HubRepository::require_absent(std::string_view filename) const {
  const HubCache::Evidence evidence = cache_.evidence(commit_, filename);
  if (evidence == HubCache::Evidence::absent || std::ranges::count(kAlternatives, filename) > 0) {
    return;
  }
  if (evidence == HubCache::Evidence::wanted || std::ranges::count(kSeldomNeeded, filename) == 0) {
    fail(
        "the cache has no {} for {}, and no record that the model lacks it. Run once with access "
        "to the Hub. {}",
        filename, id_, advice_to_use_snapshot());
  }
  log(LogLevel::warning,
      std::format("{} is not in the cache; assuming that {} has none", filename, id_));
}

std::string HubRepository::advice_to_use_snapshot() const {
  return "To use the cached files as they are, pass the folder " +
         cache_.snapshot(commit_).string();
}

std::string HubRepository::choose_commit() {
  if (is_commit(settings_.revision) && cache_.find(settings_.revision, "config.json")) {
    return settings_.revision;
  }
  const auto ask = [&] {
    return with_retries(id_, settings_.retry_pause, [&] { return latest_commit(); });
  };
  if (const std::optional<std::string> cached = cache_.commit_of(settings_.revision)) {
    if (offline()) return *cached;
    try {
      return ask();
    } catch (const std::runtime_error& error) {
      log(LogLevel::warning, std::format("using the cached copy of {}: {}", id_, error.what()));
      shared_->out_of_reach = true;
      return *cached;
    }
  }
  if (offline()) {
    fail(
        "{} is neither a folder nor a Hub {} in the cache {}. Check the name, or unset "
        "HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download it",
        id_, noun(), settings_.cache.string());
  }
  try {
    return ask();
  } catch (const NetworkError& error) {
    fail("{} is neither a folder nor a Hub {} in the cache, and {} is out of reach: {}", id_,
         noun(), settings_.endpoint, error.what());
  }
}

// Of a model, asks for the file that every one has: on a mirror, a missing file and a missing model
// give the same bare 404.
std::string HubRepository::latest_commit() {
  std::string commit = is_model() ? client_.look_up(settings_.revision, "config.json").commit
                                  : client_.commit_of(settings_.revision);
  if (commit.empty()) client_.fail_unknown();
  if (!is_commit(settings_.revision)) cache_.set_commit(settings_.revision, commit);
  return commit;
}

RemoteFile HubRepository::locate(std::string_view filename) {
  // Ask by commit only once the branch has moved, since a mirror may serve nothing but the branch.
  RemoteFile file = client_.look_up(settings_.revision, filename);
  if (!file.commit.empty() && file.commit != commit_) {
    file = client_.look_up(commit_, filename);
    if (file.commit != commit_) throw NetworkError("the server offers it from another commit only");
  }
  return file;
}

std::optional<fs::path> HubRepository::fetch(std::string_view filename) {
  const RemoteFile file =
      with_retries(filename, settings_.retry_pause, [&] { return locate(filename); });
  if (file.exists) {
    fs::path path =
        cache_.add(filename, file, [&](AtomicFile& output) { download(filename, file, output); });
    cache_.record(commit_, filename, HubCache::Evidence::none);
    return path;
  }
  // After a bare 404 the mirror may lack a file that the Hub has, so it is asked for again.
  const bool is_certain = !file.commit.empty();
  if (is_certain) cache_.mark_absent(commit_, filename);
  cache_.record(commit_, filename,
                is_certain ? HubCache::Evidence::none : HubCache::Evidence::absent);
  return std::nullopt;
}

void HubRepository::download(std::string_view filename, RemoteFile file, AtomicFile& output) {
  const auto check_size = [&](std::uint64_t size) {
    if (is_model() && is_read_whole(filename)) limits::kModelFileBytes.check(size, file.url);
  };
  check_size(file.size.value_or(0));
  log(LogLevel::info, std::format("downloading {} of {} ({})", filename, id_,
                                  file.size ? format_bytes(*file.size) : "size unknown"));
  StatusLine status;
  const auto start = std::chrono::steady_clock::now();
  std::uint64_t received = 0;
  const auto write = [&](std::string_view chunk) {
    check_size(received + chunk.size());
    output.write(chunk);
    received += chunk.size();
    const auto done = static_cast<double>(received);
    const auto total = static_cast<double>(file.size.value_or(received));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    status.show(!file.size ? std::format("{}  {}", filename, format_bytes(received))
                           : std::format("{} {}  {}  {}", filename, format_bar(done / total),
                                         format_bytes(received),
                                         format_time_left(done, total - done, elapsed.count())));
  };
  bool is_retry = false;
  const auto attempt = [&] {
    if (std::exchange(is_retry, true)) file = locate(filename);  // The branch may have moved.
    if (!file.exists) throw NetworkError("the file is no longer there");
    try {
      client_.download(file, received, write);
      if (!matches_etag(output.temporary(), file.etag)) {
        throw SpoiltDownload("what arrived does not have the file's hash");
      }
    } catch (const SpoiltDownload&) {
      output.start_over();
      received = 0;
      throw;
    }
  };
  constexpr std::uint64_t kAdvance = 1'000'000;
  std::uint64_t furthest = 0;
  with_retries(filename, settings_.retry_pause, attempt, [&] {
    return received >= std::exchange(furthest, std::max(furthest, received)) + kAdvance;
  });
}

}  // namespace mezzo::io
