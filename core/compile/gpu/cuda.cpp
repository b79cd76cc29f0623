#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/ScopeExit.h>
#include <cuda_runtime_api.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <array>
#include <map>
#include <mutex>

#include "odeon/core/compile/gpu/abi.h"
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

int architecture_of(int device) {
  int major = 0;
  int minor = 0;
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return 10 * major + minor;
}

/// Libraries stay loaded, since a kernel may still be queued when its executor goes.
cudaLibrary_t load_library(const std::string& source, int architecture) {
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtcVersion(&major, &minor));
  const auto file = compile::cached_build(
      fmt::format("NVRTC {}.{} sm_{} {}", major, minor, architecture,
                  fmt::join(kNvrtcOptions, " ")),
      source, {".cu", ".cubin"},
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
  return fmt::format("CUDA says \"{}\"; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                     cudaGetErrorString(error));
}

int cuda_device_count() { return cuda_obstacle().empty() ? c10::cuda::device_count() : 0; }

Gpu cuda_gpu(int index) {
  require(cuda_device_count() > 0, "no GPU can be used: {}", cuda_obstacle());
  require(index >= 0 && index < cuda_device_count(),
          "there is no cuda:{}; this machine has {} GPU(s)", index, cuda_device_count());
  const at::Device device(at::kCUDA, static_cast<c10::DeviceIndex>(index));
  return {device, [device](const std::string& source) -> GpuProgram {
            const c10::cuda::CUDAGuard loading(device);
            return [device, library = load_library(source, architecture_of(device.index()))](
                       const char* entry, OdeonLaunch launch) {
              const c10::cuda::CUDAGuard launching(device);
              cudaKernel_t kernel = nullptr;
              C10_CUDA_CHECK(cudaLibraryGetKernel(&kernel, library, entry));
              void* argument = &launch;
              const auto blocks =
                  static_cast<unsigned>((launch.trajectories + kOdeonBlock - 1) / kOdeonBlock);
              C10_CUDA_CHECK(cudaLaunchKernel(static_cast<const void*>(kernel), dim3(blocks),
                                              dim3(kOdeonBlock), &argument, 0,
                                              c10::cuda::getCurrentCUDAStream()));
            };
          }};
}

Cubin compile_cuda(const std::string& source, int architecture) {
  nvrtcProgram program = nullptr;
  check_nvrtc(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const auto destroy = c10::make_scope_exit([&] { nvrtcDestroyProgram(&program); });
  const auto target = fmt::format("--gpu-architecture=sm_{}", architecture);
  std::vector options(kNvrtcOptions.begin(), kNvrtcOptions.end());
  options.push_back(target.c_str());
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
  return {fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN), std::move(log)};
}

}  // namespace odeon
