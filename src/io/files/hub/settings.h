#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

#include "mezzo/io/hub.h"

namespace mezzo::io {

enum class RepositoryKind : std::uint8_t { model, dataset };

// That of the HubOptions, or empty.
std::filesystem::path chosen_cache();

// $XDG_CACHE_HOME, or its default.
std::filesystem::path user_cache();

struct HubSettings {
  // Reads the variables that huggingface_hub reads, with its defaults and order of precedence.
  // The HubOptions win over them.
  static HubSettings from_environment();

  std::string endpoint;  // with no final slash
  std::filesystem::path cache;
  std::string token;      // empty for none
  std::string ca_bundle;  // empty for libcurl's default
  std::string ca_folder;  // the same
  bool offline = false;
  RepositoryKind kind = RepositoryKind::model;
  std::string revision = "main";  // a branch, tag or commit that passes is_plain_path
  // How long a server may stay silent.
  std::chrono::seconds lookup_timeout{10};
  std::chrono::seconds download_timeout{10};
  // Before the first retry. It doubles for each later one.
  std::chrono::milliseconds retry_pause{500};
};

}  // namespace mezzo::io
