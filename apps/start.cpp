#include "odeon/apps/start.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <regex>

#include "odeon/apps/cores.h"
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

std::string stem_of(const fs::path& input) {
  return fs::is_directory(input) ? fs::canonical(input).filename().string() : input.stem().string();
}

RunFolder start_run(const Options& options, const std::string& stem, const Setting& config) {
  const auto folder = options.out.empty() ? RunFolder::numbered(stem) : RunFolder(options.out);
  const Place place{folder.path().string()};
  place.require(options.overwrite || folder.run_files().empty(),
                "already holds a run; choose another --out, or add --overwrite or --resume");
  for (const auto& file : folder.run_files()) {
    place.require(
        !fs::equivalent(file, options.input) && !fs::equivalent(folder.path(), options.input),
        "holds this command's own input; choose another --out");
  }
  std::error_code error;
  fs::create_directories(folder.path(), error);
  place.require(!error, "cannot be made a folder: {}", error.message());
  for (const auto& file : folder.run_files()) fs::remove(file);
  write_file(folder.config(), config.yaml());
  return folder;
}

}  // namespace odeon::command
