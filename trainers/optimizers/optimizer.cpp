#include "odeon/trainers/optimizers/optimizer.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace odeon {
namespace {

template <class Options>
Options common_options(const Setting& block) {
  Options options{.place = block.place()};
  block["iterations"].read(options.iterations);
  block["weight_decay"].read(options.weight_decay);
  return options;
}

std::shared_ptr<const Optimizer> read_adam(const Setting& block) {
  auto options = common_options<AdamOptions>(block);
  block["learning_rate"].read(options.learning_rate);
  block["final_learning_rate"].read(options.final_learning_rate);
  block["batch"].read(options.batch);
  return make_adam(options);
}

std::shared_ptr<const Optimizer> read_lbfgs(const Setting& block) {
  auto options = common_options<LbfgsOptions>(block);
  block["history"].read(options.history);
  return make_lbfgs(options);
}

std::shared_ptr<const Optimizer> read_levenberg_marquardt(const Setting& block) {
  auto options = common_options<LevenbergMarquardtOptions>(block);
  block["tolerance"].read(options.tolerance);
  return make_levenberg_marquardt(options);
}

}  // namespace

std::shared_ptr<const Optimizer> read_optimizer(const Setting& item) {
  const std::map<std::string, std::shared_ptr<const Optimizer> (*)(const Setting&)> readers{
      {"adam", read_adam},
      {"lbfgs", read_lbfgs},
      {"levenberg_marquardt", read_levenberg_marquardt}};
  const auto keys = item.is_map() ? item.keys() : std::vector{item.as<std::string>()};
  item.place().require(
      keys.size() == 1,
      "each item of 'optimizers' names one optimiser, as in '- adam: {{iterations: 300}}'");
  if (!readers.contains(keys[0])) {
    std::vector<std::string> names;
    std::ranges::copy(std::views::keys(readers), std::back_inserter(names));
    item.place().fail("unknown optimiser '{}'; {}", excerpt(keys[0]), suggest(keys[0], names));
  }
  if (!item.is_map()) item.replace(fmt::format("{}: {{}}", keys[0]));
  return readers.at(keys[0])(item[keys[0]]);
}

}  // namespace odeon
