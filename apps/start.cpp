#include "odeon/apps/start.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>

#include "odeon/apps/cores.h"
#include "odeon/apps/data_fingerprint.h"
#include "odeon/apps/saved_config.h"
#include "odeon/core/files.h"

namespace odeon::command {

namespace fs = std::filesystem;

namespace {

std::optional<Gpu> choose_gpu(const Options& options) {
  std::smatch index;
  require(
      options.device.size() < 16 &&
          std::regex_match(options.device, index, std::regex(R"(auto|cpu|cuda(?::(\d{1,3}))?)")),
      "--device must be auto, cpu, cuda or cuda:N, got '{}'", excerpt(options.device));
  const bool automatic = options.device == "auto";
  if (options.device == "cpu" || (automatic && cuda_device_count() == 0)) return std::nullopt;
  auto gpu = cuda_gpu(index[1].matched ? std::stoi(index[1])
                                       : options.machine_rank % std::max(cuda_device_count(), 1));
  gpu.only_where_faster = automatic;
  return gpu;
}

fs::path kept_data(const RunFolder& folder) { return folder.path() / "given_data.csv"; }

void use_given_data(const GivenData& given, const Setting& config) {
  const auto assign = [&](std::string_view key, const std::string& text) {
    if (!text.empty()) config.assign(fmt::format("{}={}", key, nlohmann::json(text).dump()));
  };
  assign("data.file", given.file.string());
  const auto data = config["data"];
  // Given data are written as UTF-8, whatever the run's own files were.
  if (data["encoding"].given()) config.assign("data.encoding=");
  if (!data["time"].given() && !data["spacing"].given()) assign("data.time", given.time);
  if (!data["zone"].given() && !config["time"]["zone"].given()) assign("time.zone", given.zone);
}

void write_inputs(const RunFolder& folder, const Options& options, const Setting& config) {
  if (options.data) {
    write_file(kept_data(folder), read_file(options.data->file));
    config["data"]["file"].record(fs::absolute(kept_data(folder)).string());
  }
  write_file(folder.config(), config.yaml());
}

}  // namespace

Execution set_up(const Options& options) {
  require(options.threads >= 0 && options.threads <= 4096,
          "--threads must be from 1 to 4096, got {}", options.threads);
  const auto allowed = static_cast<int>(std::ranges::count(allowed_cores(), 1));
  const int cores = options.core_share > 0 ? options.core_share : allowed;
  if (options.threads > 0) {
    at::set_num_threads(options.threads);
  } else if (cores > 0 && cores < at::get_num_threads()) {
    at::set_num_threads(cores);
  }
  return {.backend = options.backend, .gpu = choose_gpu(options)};
}

Config load_config(const Options& options) {
  const auto setting =
      options.config_text ? Setting::parse(*options.config_text, {}) : Setting::load(options.input);
  for (const auto& assignment : options.assignments) setting.assign(assignment);
  if (options.data) use_given_data(*options.data, setting);
  options.own.name_in(setting);
  return Config(setting, options.own);
}

Options keeping_data_of(const SavedRun& run, Options options) {
  const auto kept = kept_data(run.folder);
  const auto& files = run.config.problem.data.files;
  if (files.size() == 1 && fs::exists(kept) && fs::equivalent(files[0], kept))
    options.data = GivenData{kept};
  return options;
}

std::string stem_of(const fs::path& input) {
  return fs::is_directory(input) ? fs::canonical(input).filename().string() : input.stem().string();
}

RunFolder start_run(const Options& options, const std::string& stem, const Setting& config) {
  auto folder = options.out.empty() ? RunFolder::numbered(stem) : RunFolder(options.out);
  folder.claim();
  const Place place{folder.path().string()};
  place.require(options.overwrite || folder.run_files().empty(),
                "already holds a run; choose another --out, or add --overwrite or --resume");
  for (const auto& file : folder.run_files()) {
    place.require(options.config_text || (!fs::equivalent(file, options.input) &&
                                          !fs::equivalent(folder.path(), options.input)),
                  "holds this command's own input; choose another --out");
  }
  for (const auto& file : folder.run_files()) fs::remove(file);
  write_inputs(folder, options, config);
  return folder;
}

RunFolder folder_for_addition(const Options& options) {
  RunFolder folder(options.out.empty() ? options.input : options.out);
  folder.claim();
  return folder;
}

RunFolder resume_run(const Options& options, const Config& config, const Problem& problem) {
  auto folder =
      options.out.empty() ? RunFolder::latest(stem_of(options.input)) : RunFolder(options.out);
  folder.claim();
  if (fs::exists(folder.config())) {
    const bool has_saved = fs::exists(folder.checkpoint());
    const auto origin = has_saved ? Archive::read(folder.checkpoint()).part("origin") : Archive{};
    const auto trained_on = DataFingerprint::from_archive(origin.part("data"));
    // Earlier versions kept no fingerprint, so their data are known only by their paths.
    const auto difference =
        first_difference(load_saved_config(folder, origin), config, has_saved && !trained_on);
    Place{folder.config().string()}.require(
        difference.empty(),
        "differs in '{}' from the configuration given now, so the run cannot be resumed; --from "
        "starts a new run from its model",
        difference);
    if (const auto change = trained_on ? trained_on->compare(problem) : DataChange::None;
        change != DataChange::None) {
      throw InputError(fmt::format(
          "{}, so the run cannot be resumed. Put the old data back, or train on the new with "
          "`--from {}` in place of --resume, and another --out",
          describe_change(change, config.problem.data), folder.path().string()));
    }
  } else {
    Place{folder.path().string()}.require(folder.run_files().empty(),
                                          "has lost its config.yaml, so the run cannot be resumed");
  }
  write_inputs(folder, options, config.source);
  return folder;
}

}  // namespace odeon::command
