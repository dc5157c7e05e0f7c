#pragma once

#include <format>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "amp/updater.h"

// What make_updater chooses from. `decays` has each master's weight decay.
namespace mezzo::amp {

std::unique_ptr<Updater> make_sgd(const SGD& options, std::vector<double> decays);
std::unique_ptr<Updater> make_adamw(const AdamW& options, std::vector<double> decays);
std::unique_ptr<Updater> make_adafactor(const Adafactor& options, std::vector<double> decays);
std::unique_ptr<Updater> wrap_stock(std::shared_ptr<torch::optim::Optimizer> optimizer,
                                    const MasterWeights& masters);

inline std::string state_prefix(std::string_view optimizer,
                                const MasterWeights::Parameter& master) {
  return std::format("{}/{}/", optimizer, master.name);
}

}  // namespace mezzo::amp
