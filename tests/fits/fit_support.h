#pragma once

#include <functional>

#include "tests/support.h"

namespace odeon::test {

/// The verdict, which must be there.
inline Verdict verdict_of(const Trained& trained) {
  EXPECT_TRUE(trained.verdict.has_value());
  return trained.verdict.value_or(Verdict{});
}

/// Standard normal numbers in the shape of `like`, with this correlation between neighbouring rows.
inline Tensor draw_noise(const Tensor& like, int64_t seed, double correlation = 0) {
  auto noise = at::randn(like.sizes(), make_generator(seed, 77), at::kDouble);
  auto own = noise.accessor<double, 2>();
  for (int64_t i = 1; i < own.size(0); ++i) {
    for (int64_t k = 0; k < own.size(1); ++k) {
      own[i][k] =
          correlation * own[i - 1][k] + std::sqrt(1 - correlation * correlation) * own[i][k];
    }
  }
  return noise;
}

/// A table with the column `t` and the observed ones, as `data.simulate` in `yaml` gives them,
/// after `spoil`.
inline std::string simulated_csv(const std::string& yaml,
                                 const std::function<Tensor(const Tensor&)>& spoil) {
  const Study study(yaml);
  const auto& observations = study.problem.observations;
  const auto values = spoil(observations.values.clone());
  std::string csv = "t";
  for (const auto& name : observations.names()) csv += "," + name;
  for (int64_t i = 0; const double time : observations.timeline->times) {
    csv += fmt::format("\n{}", time);
    for (const double value : to_vector(values[i++])) csv += fmt::format(",{}", value);
  }
  return csv + "\n";
}

}  // namespace odeon::test
