#include "odeon/apps/start.h"

#include <ATen/Parallel.h>

#include "odeon/core/files.h"

namespace odeon::command {

namespace fs = std::filesystem;

Execution set_up(const Options& options) {
  require(options.device == "auto" || options.device == "cpu",
          "--device {}: this build of Odeon runs on the CPU only", options.device);
  require(options.threads >= 0 && options.threads <= 4096,
          "--threads must be from 1 to 4096, got {}", options.threads);
  if (options.threads > 0) at::set_num_threads(options.threads);
  return {options.backend};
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
