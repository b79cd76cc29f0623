#include "tests/support.h"

#include <torch/csrc/autograd/autograd.h>

#include <cstdlib>

#include "odeon/core/files.h"

namespace odeon::test {
namespace {

Config config_in(const Folder& folder, const std::string& yaml, const std::string& csv) {
  folder.write("data.csv", csv);
  return Config::load(folder.write("model.yaml", yaml));
}

}  // namespace

Folder::Folder() : path_(scratch_name(fs::temp_directory_path() / "odeon test")) {
  fs::create_directories(path_);
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Folder::write(const std::string& name, const std::string& text) const {
  write_file(path_ / name, text);
  return path_ / name;
}

Study::Study(const std::string& yaml, Backend backend, const std::string& csv)
    : execution{backend},
      config(config_in(folder, yaml, csv)),
      problem(config.make_problem(execution)),
      model(make_models(problem, config.train)[0]) {}

std::vector<double> Study::solve() const {
  const at::NoGradGuard no_gradients;
  const auto solved = solution();
  require_success(*problem.outputs, solved.failures);
  return to_vector(solved.states);
}

std::vector<double> Study::gradient() const {
  const auto fitted = model->fitted(*problem.outputs).detach().requires_grad_();
  const auto solved = model->as<Ude>()->solver(problem.outputs, execution)->solve(fitted);
  require_success(*problem.outputs, solved.failures);
  return to_vector(torch::autograd::grad({solved.states[-1][0]}, {fitted})[0]);
}

Trained Study::train(const TrainingHooks& hooks) {
  return odeon::train(*model, problem, config.train, execution, hooks);
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "no error";
}

std::string error_of(const std::string& yaml, const std::string& csv) {
  try {
    Study(yaml, Backend::Eager, csv).solve();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

double difference(const Tensor& found, const Tensor& expected) {
  if (found.sizes() != expected.sizes()) return INFINITY;
  return found.numel() == 0
             ? 0
             : ((found - expected).abs().max() / expected.abs().max().clamp_min(1)).item<double>();
}

fs::path source_file(const std::string& name) { return fs::path(ODEON_SOURCE_DIR) / name; }

nlohmann::json read_json(const fs::path& file) { return nlohmann::json::parse(read_file(file)); }

nlohmann::json train_file(const fs::path& config, const fs::path& out,
                          const std::vector<std::string>& assignments) {
  command::train({.input = config,
                  .out = out,
                  .overwrite = true,
                  .assignments = assignments,
                  .threads = 1,
                  .backend = Backend::Fused});
  return read_json(out / "metrics.json");
}

std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  return info.param == Backend::Eager ? "eager" : "fused";
}

void WithSharedData::SetUp() {
  if (fs::exists(shared("data"))) return;
  ASSERT_EQ(std::getenv("CI"), nullptr) << "CI needs ../shared";
  GTEST_SKIP() << "../shared is absent";
}

}  // namespace odeon::test
