#include <fmt/format.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>
#include <map>
#include <thread>

#include "odeon/apps/commands.h"
#include "odeon/apps/grid/commands.h"
#include "odeon/apps/processes.h"
#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/error.h"

namespace {

namespace command = odeon::command;

constexpr int kBadInput = 2;

std::atomic<bool> stop_requested = false;
std::atomic<bool> has_begun_iterating = false;
std::atomic<bool> is_in_team = false;

/// The first signal asks training to save and stop; a second one ends the program at once.
void request_stop(int signal) {
  stop_requested = true;
  std::signal(signal, SIG_DFL);
}

/// Training asks this before each iteration.
bool should_stop_training() {
  has_begun_iterating = true;
  return stop_requested;
}

/// A team agrees to save only between iterations, so once it has work to lose, a kernel is
/// finished.
bool should_stop_compiling() {
  if (!stop_requested) return false;
  if (!is_in_team || !has_begun_iterating) return true;
  static std::atomic_flag has_said;
  if (!has_said.test_and_set())
    std::fputs("finishing a kernel, so that no training is lost; a second signal stops at once\n",
               stderr);
  return false;
}

/// What a command's first argument is.
struct Input {
  const char* name;
  const char* description;
};
constexpr Input kConfig{"CONFIG", "A YAML file"};
constexpr Input kRun{"RUN", "A folder made by `odeon train`"};
constexpr Input kCase{"CASE", "A PSS/E RAW file, or a MATPOWER .m file"};
constexpr Input kGrid{"CASE", "A PSS/E RAW or MATPOWER .m file; or alone, a YAML file or a run"};

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& purpose,
                      const Input& input, command::Options& options) {
  auto* added = app.add_subcommand(name, purpose);
  added->add_option(input.name, options.input, input.description)->required();
  added->add_option("--out", options.out, "The folder for the results")->type_name("DIR");
  added->add_flag("--overwrite", options.overwrite, "Replace a run that is in that folder");
  added->add_option("--set", options.assignments, "Change one setting; may be repeated")
      ->type_name("KEY.PATH=VALUE")
      ->allow_extra_args(false);
  added->add_option("--device", options.device,
                    "cpu, cuda, cuda:N, or auto for a GPU where it is faster");
  added->add_option("--threads", options.threads, "By default, one for each core");
  added
      ->add_option_function<std::string>(
          "--backend",
          [&](const std::string& chosen) {
            options.backend = chosen == "fused" ? odeon::Backend::Fused
                                                : (chosen == "eager" ? odeon::Backend::Eager
                                                                     : odeon::Backend::Auto);
          },
          "Compiled kernels where possible, always, or never")
      ->check(CLI::IsMember({"auto", "fused", "eager"}));
  return added;
}

int run(int argc, char** argv, command::Options& options) {
  CLI::App app("Odeon fits differential equations and neural networks to each other.", "odeon");
  app.set_version_flag("--version", ODEON_VERSION);
  app.require_subcommand(1);
  add_command(app, "simulate", "Solve the physics as written", kConfig, options)->callback([&] {
    command::simulate(options);
  });

  command::TrainingOptions training{.interrupted = should_stop_training};
  auto* train = add_command(app, "train", "Train a UDE or a PINN", kConfig, options);
  train
      ->add_flag("--resume", training.resume,
                 "Go on with the run in --out, or the latest of this configuration")
      ->excludes("--overwrite");
  train->add_option("--from", training.from, "Start from this run's model")->type_name("RUN");
  train
      ->add_option("--freeze", training.freeze,
                   "Keep its networks, its parameters, or the names listed")
      ->delimiter(',')
      ->allow_extra_args(false);
  train->callback([&] {
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, request_stop);
    is_in_team = options.team.size > 1;
    odeon::compile::stop_compiling_when(should_stop_compiling);
    command::train(options, training);
  });

  std::vector<std::filesystem::path> data;
  auto* predict = add_command(app, "predict", "Forecast with a trained run", kRun, options);
  predict
      ->add_option("--data", data, "New inputs, laid out like the training data; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  predict->callback([&] { command::predict(options, data); });

  const std::map<std::string, command::ExportFormat> formats{
      {"torchscript", command::ExportFormat::TorchScript},
      {"python", command::ExportFormat::Python},
      {"c", command::ExportFormat::C}};
  std::string format = "torchscript";
  auto* exporting = add_command(app, "export", "Write a trained run as a model that needs no Odeon",
                                kRun, options);
  exporting->add_option("--format", format, "model.pt, model.py, or model.c with model.h")
      ->check(CLI::IsMember(formats))
      ->capture_default_str();
  exporting->callback([&] { command::export_model(options, formats.at(format)); });

  int64_t degree = 3;
  std::vector<std::string> terms;
  auto* explain = add_command(app, "explain", "Turn a learned term into a formula", kRun, options);
  explain->add_option("--degree", degree, "Of the products of the network's inputs to try")
      ->capture_default_str();
  explain->add_option("--term", terms, "A further formula to try; may be repeated")
      ->type_name("FORMULA")
      ->allow_extra_args(false);
  explain->callback([&] { command::explain(options, degree, terms); });

  std::filesystem::path surrogate;
  auto* stability = add_command(
      app, "stability", "Find the critical clearing time, a stability map and phase portraits",
      kConfig, options);
  stability
      ->add_option("--surrogate", surrogate, "A trained surrogate, to answer beside the solver")
      ->type_name("RUN");
  stability->callback([&] { command::stability(options, surrogate); });

  add_command(app, "powerflow", "Solve a grid's power flow", kCase, options)->callback([&] {
    command::powerflow(options);
  });
  std::filesystem::path machines;
  std::filesystem::path faults;
  auto* screen =
      add_command(app, "screen", "Rank a grid's faults by critical clearing time", kGrid, options);
  auto* modes =
      add_command(app, "modes", "Find a grid's oscillations and their damping", kGrid, options);
  for (auto* study : {screen, modes})
    study->add_option("MACHINES", machines, "A PSS/E DYR file, or a .csv table");
  modes->callback([&] { command::modes(options, machines); });
  bool resume = false;
  screen->add_flag("--resume", resume, "Go on with the screen in --out, or the latest of this case")
      ->excludes("--overwrite");
  screen
      ->add_option(
          "--faults", faults,
          "A CSV of fault_bus,trip_from,trip_to,trip_ckt; by default each end of every branch")
      ->type_name("FILE");
  screen->callback([&] { command::screen(options, machines, faults, resume); });

  std::string module;
  auto* physics = app.add_subcommand("physics", "List the physics modules, or describe one");
  physics->add_option("NAME", module);
  physics->callback([&] { command::physics(module); });

  std::filesystem::path folder;
  auto* create = app.add_subcommand("new", "Start a physics plug-in");
  create->add_option("NAME", folder)->required();
  create->callback([&] { command::new_plugin(folder); });
  app.add_subcommand("doctor", "Check the installation")->callback(command::doctor);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  // Every iteration frees and takes the same large arrays, which should not go back to the system.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  command::Options options;
  int status = 0;
  try {
    odeon::processes::join(options);
    // Only training is shared.
    if (options.team.leads() || (argc > 1 && std::string_view(argv[1]) == "train"))
      status = run(argc, argv, options);
  } catch (const std::exception& error) {
    // Where all fail alike, the leader has said so and ended the job by then.
    if (!options.team.leads()) std::this_thread::sleep_for(std::chrono::seconds(3));
    std::fputs(("error: " + odeon::message_of(error) + "\n").c_str(), stderr);
    status = dynamic_cast<const odeon::InputError*>(&error) != nullptr ? kBadInput : 1;
  }
  odeon::processes::leave(status);
  return status;
}
