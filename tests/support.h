#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <numbers>
#include <string>
#include <vector>

#include "odeon/apps/commands.h"
#include "odeon/apps/saved_run.h"

namespace odeon::test {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

/// A folder that is removed with all it holds.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  fs::path operator/(const std::string& name) const { return path_ / name; }
  fs::path write(const std::string& name, const std::string& text) const;

 private:
  fs::path path_;
};

/// A configuration, named `model.yaml`, with its untrained model. `csv` is saved as `data.csv`.
struct Study {
  explicit Study(const std::string& yaml, Backend backend = Backend::Fused,
                 const std::string& csv = "");

  /// The states at the output times, flattened. Throws if an episode fails.
  std::vector<double> solve() const;
  Solution solution() const { return model->predict(problem.outputs, execution); }
  /// The derivative of the last time's first state along each `fit` binding.
  std::vector<double> gradient() const;
  Trained train(const TrainingHooks& hooks = {});

  Folder folder;
  Execution execution;
  Config config;
  Problem problem;
  std::shared_ptr<Model> model;
};

/// What `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);
std::string error_of(const std::string& yaml, const std::string& csv = "");

/// The largest difference, relative to the largest expected value or to 1.
double difference(const Tensor& found, const Tensor& expected);

fs::path source_file(const std::string& name);

/// Runs `odeon train` on the fused path into `out`, and gives its metrics.
nlohmann::json train_file(const fs::path& config, const fs::path& out,
                          const std::vector<std::string>& assignments = {});
nlohmann::json read_json(const fs::path& file);

/// For tests that hold on every executor.
class OnEachBackend : public testing::TestWithParam<Backend> {};
std::string backend_name(const testing::TestParamInfo<Backend>& info);

/// For tests on the public data beside the checkout. Without it they are skipped, except in CI.
class WithSharedData : public testing::Test {
 protected:
  void SetUp() override;
  static fs::path shared(const std::string& name) { return source_file("../shared/" + name); }
  Folder folder_;
};

}  // namespace odeon::test
