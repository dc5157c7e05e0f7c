#include "mezzo/amp/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "amp/option_checks.h"
#include "base/join.h"

namespace mezzo {
namespace {

struct DecayKind {
  std::string_view name;
  std::vector<std::string> arguments;
};

// By Decay.
const std::vector<DecayKind>& decay_kinds() {
  static const std::vector<DecayKind> kinds{
      {"constant", {}},
      {"linear", {}},
      {"cosine", {"num_cycles"}},
      {"cosine_with_restarts", {"num_cycles"}},
      {"cosine_with_min_lr", {"num_cycles", "min_lr", "min_lr_rate"}},
      {"cosine_warmup_with_min_lr", {"num_cycles", "min_lr", "min_lr_rate", "warmup_lr_rate"}},
      {"polynomial", {"lr_end", "power"}},
      {"inverse_sqrt", {"timescale"}},
      {"warmup_stable_decay",
       {"num_decay_steps", "num_stable_steps", "warmup_type", "decay_type", "min_lr_ratio",
        "num_cycles"}},
      {"reduce_lr_on_plateau",
       {"mode", "factor", "patience", "threshold", "threshold_mode", "cooldown", "min_lr"}}};
  return kinds;
}

struct ArgumentForm {
  std::string_view name;
  double high = 1e9;                    // A number lies from 0 to this.
  std::vector<std::string> words = {};  // Or it is one of these.
};

void check_argument(const std::string& name, const std::variant<double, std::string>& value) {
  static const std::vector<std::string> shapes{"linear", "cosine", "1-sqrt"};
  static const std::vector<ArgumentForm> forms{
      {"min_lr_rate", 1},          {"min_lr_ratio", 1},
      {"warmup_lr_rate", 1},       {"factor", 1},
      {"warmup_type", 0, shapes},  {"decay_type", 0, shapes},
      {"mode", 0, {"min", "max"}}, {"threshold_mode", 0, {"rel", "abs"}}};
  const auto found = std::ranges::find(forms, name, &ArgumentForm::name);
  const ArgumentForm form = found != forms.end() ? *found : ArgumentForm{};
  if (!form.words.empty()) {
    const auto* word = std::get_if<std::string>(&value);
    if (word != nullptr && std::ranges::count(form.words, *word) > 0) return;
    fail("@lr_scheduler_kwargs: {} must be one of {}", name, join(form.words));
  }
  const double low = name == "timescale" ? 1 : 0;
  const auto* number = std::get_if<double>(&value);
  if (number != nullptr && *number >= low && *number <= form.high) return;
  fail("@lr_scheduler_kwargs: {} must be a number from {:g} to {:g}", name, low, form.high);
}

// One schedule at one step.
class Curve {
 public:
  Curve(const Schedule& schedule, int64_t step, double peak_rate)
      : schedule_(schedule),
        step_(static_cast<double>(step)),
        warmup_(static_cast<double>(schedule.warmup_steps)),
        total_(static_cast<double>(schedule.total_steps)),
        peak_rate_(peak_rate) {
    const auto& [name, known] = decay_kinds().at(static_cast<size_t>(schedule.decay));
    for (const auto& [key, value] : schedule.arguments) {
      if (std::ranges::count(known, key) == 0) {
        fail("@lr_scheduler_kwargs: the {} schedule has no '{}'. It takes {}", name, key,
             known.empty() ? "none" : join(known));
      }
      check_argument(key, value);
    }
  }

  double factor(int64_t plateaus) const {
    switch (schedule_.decay) {
      case Decay::constant:
        break;
      case Decay::linear:
        return warmed(1 - progress());
      case Decay::cosine:
        return warmed(cosine(progress()));
      case Decay::cosine_with_restarts:
        return warmed(progress() >= 1 ? 0
                                      : half_cosine(std::fmod(
                                            number("num_cycles").value_or(1) * progress(), 1)));
      case Decay::cosine_with_min_lr:
        return warmed(above(required_floor(), cosine(progress())));
      case Decay::cosine_warmup_with_min_lr:
        return cosine_one_step_ahead();
      case Decay::polynomial:
        return warmed(
            above(share("lr_end", 1e-7), std::pow(1 - progress(), number("power").value_or(1))));
      case Decay::inverse_sqrt:
        return warmed(inverse_sqrt());
      case Decay::warmup_stable_decay:
        return warmup_stable_decay();
      case Decay::reduce_lr_on_plateau:
        return warmed(
            std::max(std::pow(number("factor").value_or(0.1), plateaus), share("min_lr", 0)));
    }
    return warmed(1);
  }

 private:
  static double half_cosine(double x) { return (1 + std::cos(std::numbers::pi * x)) / 2; }
  static double above(double floor, double x) { return floor + ((1 - floor) * x); }

  std::optional<double> number(const char* name) const {
    const auto found = schedule_.arguments.find(name);
    return found != schedule_.arguments.end() ? std::optional(std::get<double>(found->second))
                                              : std::nullopt;
  }

  std::string word(const char* name, const char* otherwise) const {
    const auto found = schedule_.arguments.find(name);
    return found != schedule_.arguments.end() ? std::get<std::string>(found->second) : otherwise;
  }

  // Of the peak rate.
  double share(const char* name, double otherwise) const {
    const double rate = number(name).value_or(otherwise);
    if (rate > peak_rate_)
      fail("@lr_scheduler_kwargs: {} is {:g}, which is above the @learning_rate", name, rate);
    return rate > 0 ? rate / peak_rate_ : 0;
  }

  double required_floor() const {
    if (number("min_lr").has_value() == number("min_lr_rate").has_value()) {
      fail("the {} schedule needs one of min_lr and min_lr_rate in @lr_scheduler_kwargs",
           to_string(schedule_.decay));
    }
    return number("min_lr_rate").value_or(share("min_lr", 0));
  }

  double progress(double ahead = 0) const {
    amp::check_option(total_ > 0, "total_steps", schedule_.total_steps,
                      "positive for a schedule that ends");
    return step_ + ahead >= total_ ? 1
                                   : std::max(0.0, step_ + ahead - warmup_) / (total_ - warmup_);
  }

  double warmed(double later) const { return step_ < warmup_ ? step_ / warmup_ : later; }
  double cosine(double x) const { return half_cosine(2 * number("num_cycles").value_or(0.5) * x); }

  double cosine_one_step_ahead() const {
    const double later = above(required_floor(), cosine(progress(1)));
    if (step_ >= warmup_) return later;
    const std::optional<double> start = number("warmup_lr_rate");
    return start ? above(*start, step_ / std::max(1.0, warmup_ - 1)) : (step_ + 1) / warmup_;
  }

  double inverse_sqrt() const {
    const double timescale = number("timescale").value_or(warmup_ > 0 ? warmup_ : 10'000);
    return std::sqrt(timescale / (std::max(0.0, step_ - warmup_) + timescale));
  }

  double warmup_stable_decay() const {
    const std::optional<double> decay_steps = number("num_decay_steps");
    if (!decay_steps)
      fail("the warmup_stable_decay schedule needs num_decay_steps in @lr_scheduler_kwargs");
    const std::optional<double> stable_steps = number("num_stable_steps");
    if (!stable_steps) progress();
    const double start = stable_steps ? warmup_ + *stable_steps : total_ - *decay_steps;
    const double floor = number("min_lr_ratio").value_or(0);
    if (step_ < warmup_) {
      const std::string shape = word("warmup_type", "linear");
      const double x = step_ / warmup_;
      if (shape == "linear") return above(floor, x);
      return above(floor, 1 - (shape == "cosine" ? half_cosine(x) : std::sqrt(1 - x)));
    }
    if (step_ < start) return 1;
    if (step_ >= start + *decay_steps) return floor;
    const std::string shape = word("decay_type", "cosine");
    const double x = (step_ - start) / *decay_steps;
    if (shape == "cosine") return above(floor, cosine(x));
    return above(floor, 1 - (shape == "linear" ? x : std::sqrt(x)));
  }

  const Schedule& schedule_;
  double step_;
  double warmup_;
  double total_;
  double peak_rate_;
};

}  // namespace

std::string_view to_string(Decay decay) {
  return decay_kinds().at(static_cast<size_t>(decay)).name;
}

Decay decay_named(std::string_view name) {
  std::vector<std::string> names;
  for (const DecayKind& kind : decay_kinds()) {
    if (kind.name == name) return static_cast<Decay>(names.size());
    names.emplace_back(kind.name);
  }
  fail("@lr_scheduler_type needs one of {}, not '{}'", join(names), name);
}

double learning_rate_factor(const Schedule& schedule, int64_t applied_steps, double peak_rate,
                            int64_t plateaus) {
  amp::check_option(applied_steps >= 0, "applied_steps", applied_steps, "0 or more");
  amp::check_option(schedule.warmup_steps >= 0, "warmup_steps", schedule.warmup_steps, "0 or more");
  return Curve(schedule, applied_steps, peak_rate).factor(plateaus);
}

}  // namespace mezzo
