#include "odeon/trainers/fit/time_offset.h"

#include <random>

#include "tests/support.h"

namespace odeon::test {
namespace {

/// A store with a random inflow, ten times as finely resolved as it is sampled.
class OffsetInTime : public testing::Test {
 protected:
  static constexpr int64_t kFine = 10;
  static constexpr int64_t kSamples = 400;
  static constexpr int64_t kMargin = 30;

  OffsetInTime() {
    double inflow = 0;
    for (int64_t i = 0; i < kFine * (kSamples + 2 * kMargin); ++i) {
      if (i % kFine == 1) inflow = 0.6 * inflow + normal_(random_);
      levels_.push_back(i == 0 ? 0 : 0.98 * levels_.back() + inflow / kFine);
    }
  }

  /// The shift that is found in `sensor(fine step)`, with samples a quarter apart; 0 for none.
  double shift_of(const std::function<double(int64_t)>& sensor, double noise_size = 0.05) {
    std::vector<double> observed;
    std::vector<double> predicted;
    for (auto i = kMargin; i < kMargin + kSamples; ++i) {
      observed.push_back(sensor(kFine * i) + noise_size * normal_(random_));
      predicted.push_back(levels_[kFine * i]);
    }
    const auto zeros = at::zeros({kSamples}, at::kLong);
    const Comparison comparison{to_tensor(observed, {-1, 1}), to_tensor(predicted, {-1, 1}),
                                at::arange(kSamples, at::kDouble) / 4, zeros, zeros};
    const NoiseModel noise(comparison, {{.name = "level"}});
    return find_time_offset(comparison, noise, noise.variables[0]).value_or(TimeOffset{}).shift;
  }

  double mean_from(int64_t first) const {
    double sum = (levels_[first] + levels_[first + kFine]) / 2;
    for (int64_t i = 1; i < kFine; ++i) sum += levels_[first + i];
    return sum / kFine;
  }

  std::mt19937 random_{1};
  std::normal_distribution<double> normal_;
  std::vector<double> levels_;
};

TEST_F(OffsetInTime, IsHalfASampleForMeansStampedWithEitherEnd) {
  EXPECT_EQ(shift_of([&](int64_t i) { return mean_from(i); }), 0.125);
  EXPECT_EQ(shift_of([&](int64_t i) { return mean_from(i - kFine); }), -0.125);
}

TEST_F(OffsetInTime, IsTheErrorOfAClock) {
  EXPECT_EQ(shift_of([&](int64_t i) { return levels_[i + 12 * kFine]; }, 0.5), 3);
  EXPECT_EQ(shift_of([&](int64_t i) { return levels_[i - 4 * kFine]; }, 0.5), -1);
}

TEST_F(OffsetInTime, IsNotSeenInNoise) {
  for (const double size : {0.01, 0.1, 0.3, 1.0, 3.0})
    EXPECT_EQ(shift_of([&](int64_t i) { return levels_[i]; }, size), 0) << size;
}

TEST_F(OffsetInTime, IsNotSeenInAWrongGainALimitOrADrift) {
  EXPECT_EQ(shift_of([&](int64_t i) { return 0.6 * levels_[i]; }), 0);
  EXPECT_EQ(shift_of([&](int64_t i) { return std::min(levels_[i], 1.0); }), 0);
  EXPECT_EQ(
      shift_of([&](int64_t i) { return levels_[i] + std::sin(static_cast<double>(i) / 300); }), 0);
}

TEST_F(OffsetInTime, IsNotSeenInASlowSensor) {
  for (const double steps : {5.0, 10.0, 30.0, 100.0}) {
    auto lagged = levels_;
    for (size_t i = 1; i < lagged.size(); ++i)
      lagged[i] = lagged[i - 1] + (levels_[i] - lagged[i - 1]) / (1 + steps);
    EXPECT_EQ(shift_of([&](int64_t i) { return lagged[i]; }), 0) << steps;
  }
}

TEST_F(OffsetInTime, IsNotSeenInADirectEffectOfTheInput) {
  for (const double steps : {30.0, 100.0}) {
    const auto sensor = [&](int64_t i) {
      return levels_[i] + steps * (levels_[i + 1] - levels_[i]);
    };
    EXPECT_EQ(shift_of(sensor), 0) << steps;
  }
}

}  // namespace
}  // namespace odeon::test
