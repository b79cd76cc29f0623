#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/ScopeExit.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <array>
#include <map>
#include <mutex>

#include "odeon/core/compile/gpu/abi.h"
#include "odeon/core/compile/gpu/cuda_versions.h"
#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/kernel_cache.h"
#include "odeon/core/error.h"
#include "odeon/core/files.h"

namespace odeon {
namespace {

constexpr std::array kNvrtcOptions{"-std=c++20", "-default-device", "-w", "--ptxas-options=-v"};

void check_nvrtc(nvrtcResult result, std::string_view log = "") {
  if (result != NVRTC_SUCCESS)
    throw compile::Unsupported(
        fmt::format("{}\n{}", nvrtcGetErrorString(result), log.substr(0, 2000)));
}

/// NVRTC opens its builtins by name, and a wheel's folder is not on the loader's path.
void load_nvrtc_builtins(int major, int minor) {
  Dl_info nvrtc{};
  dladdr(dlsym(RTLD_DEFAULT, "nvrtcVersion"), &nvrtc);
  if (nvrtc.dli_fname == nullptr) return;
  const auto beside =
      std::filesystem::path(nvrtc.dli_fname)
          .replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  dlopen(beside.c_str(), RTLD_NOW | RTLD_GLOBAL);
}

struct Nvrtc {
  Nvrtc() {
    check_nvrtc(nvrtcVersion(&major, &minor));
    load_nvrtc_builtins(major, minor);
    int count = 0;
    check_nvrtc(nvrtcGetNumSupportedArchs(&count));
    architectures.resize(count);
    check_nvrtc(nvrtcGetSupportedArchs(architectures.data()));
  }

  int major = 0;
  int minor = 0;
  std::vector<int> architectures;
};

const Nvrtc& nvrtc() {
  static const Nvrtc loaded;
  return loaded;
}

void launch_kernel(cudaLibrary_t library, const char* entry, OdeonLaunch launch) {
  // A failure of earlier work is no fault of this kernel, and nothing could take over from it.
  C10_CUDA_CHECK(cudaGetLastError());
  cudaKernel_t kernel = nullptr;
  void* argument = &launch;
  const auto blocks = static_cast<unsigned>((launch.trajectories + kOdeonBlock - 1) / kOdeonBlock);
  auto error = cudaLibraryGetKernel(&kernel, library, entry);
  if (error == cudaSuccess) {
    error = cudaLaunchKernel(static_cast<const void*>(kernel), dim3(blocks), dim3(kOdeonBlock),
                             &argument, 0, c10::cuda::getCurrentCUDAStream());
  }
  if (error == cudaSuccess) return;
  cudaGetLastError();
  throw compile::Unsupported(
      fmt::format("its kernel cannot be launched: {}", cudaGetErrorString(error)));
}

/// Libraries stay loaded, since a kernel may still be queued when its executor goes.
cudaLibrary_t load_library(const std::string& source, int architecture) {
  const auto target = compile::nvrtc_target(architecture, nvrtc().architectures);
  const auto file = compile::cached_build(
      fmt::format("NVRTC {}.{} {} {}", nvrtc().major, nvrtc().minor, target.name(),
                  fmt::join(kNvrtcOptions, " ")),
      source, {".cu", target.is_ptx ? ".ptx" : ".cubin"},
      [&](const std::filesystem::path&) { return compile_cuda(source, architecture).bytes; });
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::pair<std::string, cudaLibrary_t>> loaded;
  const std::scoped_lock lock(mutex);
  auto& [bytes, library] = loaded[file];
  if (library == nullptr) {
    bytes = read_file(file);
    if (const auto error =
            cudaLibraryLoadData(&library, bytes.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
        error != cudaSuccess)
      throw compile::Unsupported(fmt::format("{} cannot be loaded: {}", file.string(),
                                             cudaGetErrorString(cudaGetLastError())));
  }
  return library;
}

}  // namespace

std::string cuda_obstacle() {
  int count = 0;
  const auto error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return {};
  cudaGetLastError();
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (auto obstacle = compile::driver_obstacle(driver, CUDART_VERSION); !obstacle.empty())
    return obstacle;
  return fmt::format("CUDA says \"{}\"; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                     cudaGetErrorString(error));
}

int cuda_device_count() { return cuda_obstacle().empty() ? c10::cuda::device_count() : 0; }

Gpu cuda_gpu(int index) {
  require(cuda_device_count() > 0, "no GPU can be used: {}", cuda_obstacle());
  require(index >= 0 && index < cuda_device_count(),
          "there is no cuda:{}; this machine has {} GPU(s)", index, cuda_device_count());
  const at::Device device(at::kCUDA, static_cast<c10::DeviceIndex>(index));
  nvrtc();  // LibTorch compiles some operators with it too.
  cudaDeviceProp card{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&card, index));
  const auto load = [device, architecture = 10 * card.major +
                                            card.minor](const std::string& source) -> GpuProgram {
    const c10::cuda::CUDAGuard loading(device);
    return [device, library = load_library(source, architecture)](const char* entry,
                                                                  const OdeonLaunch& launch) {
      const c10::cuda::CUDAGuard launching(device);
      launch_kernel(library, entry, launch);
    };
  };
  return {.device = device,
          .load = load,
          .name = &card.name[0],
          .memory_bytes = static_cast<int64_t>(card.totalGlobalMem),
          .processors = card.multiProcessorCount,
          .resident_threads = int64_t{card.multiProcessorCount} * card.maxThreadsPerMultiProcessor};
}

Cubin compile_cuda(const std::string& source, int architecture) {
  const auto target = compile::nvrtc_target(architecture, nvrtc().architectures);
  nvrtcProgram program = nullptr;
  check_nvrtc(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const auto destroy = c10::make_scope_exit([&] { nvrtcDestroyProgram(&program); });
  const auto option = "--gpu-architecture=" + target.name();
  std::vector options(kNvrtcOptions.begin(), kNvrtcOptions.end());
  options.push_back(option.c_str());
  const auto result =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  const auto fetch = [&](auto size_of, auto copy) {
    size_t size = 0;
    check_nvrtc(size_of(program, &size));
    std::string text(size, '\0');
    check_nvrtc(copy(program, text.data()));
    return text;
  };
  auto log = fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  check_nvrtc(result, log);
  return {
      target.is_ptx ? fetch(nvrtcGetPTXSize, nvrtcGetPTX) : fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN),
      std::move(log)};
}

}  // namespace odeon
