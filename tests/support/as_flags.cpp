// Linked into the suites that check the library's messages as the command prints them.
#include <gtest/gtest.h>

#include "cli/option_names.h"

namespace {

class AsFlags : public testing::Environment {
 public:
  void SetUp() override { mezzo::cli::name_options_as_flags(); }
};

const auto* const kAsFlags = testing::AddGlobalTestEnvironment(new AsFlags);

}  // namespace
