#include "odeon/apps/start.h"

#include <ATen/Parallel.h>

#include <regex>
#include <thread>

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
  require(automatic || options.backend != Backend::Eager,
          "--backend eager is the reference, and runs on the CPU only");
  auto gpu = cuda_gpu(index[1].matched ? std::stoi(index[1])
                                       : options.machine_rank % std::max(cuda_device_count(), 1));
  gpu.only_where_faster = automatic;
  return gpu;
}

}  // namespace

Execution set_up(const Options& options) {
  require(options.threads >= 0 && options.threads <= 4096,
          "--threads must be from 1 to 4096, got {}", options.threads);
  if (options.threads > 0) {
    at::set_num_threads(options.threads);
  } else if (options.machine_size > 1) {
    const auto cores = static_cast<int>(std::thread::hardware_concurrency());
    at::set_num_threads(std::clamp(cores / options.machine_size, 1, at::get_num_threads()));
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
