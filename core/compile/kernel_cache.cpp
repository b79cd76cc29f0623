#include "odeon/core/compile/kernel_cache.h"

#include <c10/util/env.h>
#include <c10/util/hash.h>
#include <dlfcn.h>
#include <fmt/ranges.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/files.h"
#include "odeon/core/warnings.h"

namespace odeon::compile {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kJobName = "compiling";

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
    identities[compiler] = CompilerJob().run({compiler, "--version"}) + processor_identity();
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

/// Says that a kernel is being compiled if this lives for a second, once in a process.
std::jthread start_notice() {
  return std::jthread([](const std::stop_token& finished) {
    static std::atomic_flag has_said;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, finished, std::chrono::seconds(1),
                                           [] { return false; });
    if (!finished.stop_requested() && !has_said.test_and_set())
      output().progress("compiling kernels for this model; later runs will reuse them\n");
  });
}

/// Removes what jobs left that ended together with their guards, as in a power cut.
void remove_abandoned_jobs(const fs::path& cache) {
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::days(1);
  // In a shared cache, an entry may belong to someone else, or vanish meanwhile.
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(cache, error)) {
    const auto& path = entry.path();
    const bool is_job =
        path.extension() == ".part" && path.filename().string().starts_with(kJobName);
    if (is_job && entry.last_write_time(error) < yesterday && !error) fs::remove_all(path, error);
  }
}

using JobBuilder = std::function<std::string(const fs::path& source, const CompilerJob& job)>;

fs::path cached_job(const std::string& recipe, const std::string& source, const CacheNames& names,
                    const JobBuilder& build) {
  try {
    const auto cache = kernel_cache_folder();
    const auto stem = cache / digest(recipe + source);
    auto product = fs::path(stem).replace_extension(names.product);
    if (is_intact(product)) return product;
    fs::create_directories(cache);
    remove_abandoned_jobs(cache);
    const auto notice = start_notice();
    const CompilerJob job(scratch_name(cache / kJobName));
    const auto publish = [&](const fs::path& path, const std::string& bytes) {
      write_file(job.folder() / path.filename(), bytes);
      fs::rename(job.folder() / path.filename(), path);
    };
    const auto source_path = fs::path(stem).replace_extension(names.source);
    publish(source_path, source);
    const auto bytes = build(source_path, job);
    publish(product, bytes + digest(bytes));
    return product;
  } catch (const std::system_error& error) {
    throw Unsupported(
        fmt::format("{}; set ODEON_CACHE to a folder that can be written", error.what()));
  }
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
  return cached_job(recipe, source, names, [&](const fs::path& source_path, const CompilerJob&) {
    return build(source_path);
  });
}

std::shared_ptr<void> load_kernel(const std::string& source) {
  std::vector<std::string> command{
      host_compiler(), "-std=c++20", "-O2",
      // Careful register allocation is quadratic in a function's size.
      "--param=ira-simple-lra-insn-threshold=15", "-march=native", "-ffp-contract=fast",
      "-fno-math-errno", "-fno-trapping-math", "-fno-exceptions", "-fno-semantic-interposition",
      "-fvisibility-inlines-hidden", "-Wl,-Bsymbolic", "-fPIC", "-shared", "-pipe", "-w"};
  const auto recipe = fmt::format("{}{}", fmt::join(command, " "), compiler_identity(command[0]));
  const auto library = cached_job(
      recipe, source, {".cpp", ".so"}, [&](const fs::path& source_path, const CompilerJob& job) {
        const auto built = job.folder() / "kernel.so";
        command.insert(command.end(), {source_path.string(), "-o", built.string(), "-lm"});
        job.run(command);
        return read_file(built);
      });
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Unsupported(dlerror());
  return {handle, dlclose};
}

}  // namespace odeon::compile
