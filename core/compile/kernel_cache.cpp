#include "odeon/core/compile/kernel_cache.h"

#include <c10/util/env.h>
#include <c10/util/hash.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <vector>

#include "odeon/core/compile/graph.h"
#include "odeon/core/files.h"

namespace odeon::compile {
namespace {

namespace fs = std::filesystem;

/// Runs a program without a shell, and gives its output. Throws Unsupported if it fails.
std::string run_program(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (auto& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::array<int, 2> pipe_ends{};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDERR_FILENO);
  // In a process group of its own, the compiler survives the Ctrl-C that asks training to save.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(pipe_ends[1]);
  std::string output;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(pipe_ends[0], chunk.data(), chunk.size())) > 0;) {
    output.append(chunk.data(), count);
  }
  close(pipe_ends[0]);
  if (error != 0) {
    throw Unsupported(
        fmt::format("the compiler '{}' cannot be run ({}); set ODEON_CXX to GCC 13 or newer",
                    command[0], std::generic_category().message(error)));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    throw Unsupported(
        fmt::format("`{}` failed:\n{}", fmt::join(command, " "), output.substr(0, 2000)));
  }
  return output;
}

/// What `-march=native` depends on.
std::string processor_identity() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  std::string identity;
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    for (const auto* field : {"model", "flags", "Features", "CPU part"}) {
      if (line.starts_with(field)) identity += line;
    }
  }
  return identity;
}

const std::string& compiler_identity(const std::string& compiler) {
  thread_local std::map<std::string, std::string> identities;
  if (!identities.contains(compiler)) {
    identities[compiler] = run_program({compiler, "--version"}) + processor_identity();
  }
  return identities[compiler];
}

std::string digest(const std::string& bytes) { return c10::sha1(bytes).str(); }

/// A cache entry ends with the digest of the rest, since loading a damaged library can crash.
bool is_intact(const fs::path& library) {
  if (!fs::exists(library)) return false;
  const auto bytes = read_file(library);
  const auto length = digest("library").size();
  return bytes.size() > length && bytes.ends_with(digest(bytes.substr(0, bytes.size() - length)));
}

}  // namespace

std::string host_compiler() {
  return c10::utils::get_env("ODEON_CXX")
      .value_or(fs::exists(ODEON_BUILD_CXX) ? ODEON_BUILD_CXX : "c++");
}

fs::path kernel_cache_folder() {
  if (const auto chosen = c10::utils::get_env("ODEON_CACHE")) return fs::absolute(*chosen);
  if (const auto caches = c10::utils::get_env("XDG_CACHE_HOME"))
    return fs::absolute(fs::path(*caches) / "odeon");
  return fs::absolute(fs::path(c10::utils::get_env("HOME").value_or(".")) / ".cache" / "odeon");
}

fs::path cached_build(const std::string& recipe, const std::string& source, const CacheNames& names,
                      const Builder& build) {
  try {
    const auto stem = kernel_cache_folder() / digest(recipe + source);
    auto product = fs::path(stem).replace_extension(names.product);
    if (is_intact(product)) return product;
    fs::create_directories(stem.parent_path());
    const auto source_path = fs::path(stem).replace_extension(names.source);
    write_file(source_path, source);
    const auto bytes = build(source_path);
    write_file(product, bytes + digest(bytes));
    return product;
  } catch (const std::system_error& error) {
    throw Unsupported(
        fmt::format("{}; set ODEON_CACHE to a folder that can be written", error.what()));
  }
}

std::shared_ptr<void> load_kernel(const std::string& source) {
  std::vector<std::string> command{
      host_compiler(), "-std=c++20", "-O2",
      // Careful register allocation is quadratic in a function's size.
      "--param=ira-simple-lra-insn-threshold=15", "-march=native", "-ffp-contract=fast",
      "-fno-math-errno", "-fno-trapping-math", "-fno-exceptions", "-fno-semantic-interposition",
      "-fvisibility-inlines-hidden", "-Wl,-Bsymbolic", "-fPIC", "-shared", "-pipe", "-w"};
  const auto recipe = fmt::format("{}{}", fmt::join(command, " "), compiler_identity(command[0]));
  const auto library =
      cached_build(recipe, source, {".cpp", ".so"}, [&](const fs::path& source_path) {
        const auto built = scratch_name(source_path);
        command.insert(command.end(), {source_path.string(), "-o", built.string(), "-lm"});
        run_program(command);
        auto bytes = read_file(built);
        fs::remove(built);
        return bytes;
      });
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Unsupported(dlerror());
  return {handle, dlclose};
}

}  // namespace odeon::compile
