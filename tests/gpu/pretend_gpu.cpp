#include "tests/gpu/pretend_gpu.h"

#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/ScopeExit.h>
#include <dlfcn.h>
#include <torch/library.h>

#include <cstring>
#include <regex>

#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/gpu/abi.h"
#include "odeon/core/compile/kernel_cache.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

const at::Device kPretended(at::kPrivateUse1, 0);

/// CUDA C++ for the host compiler. The threads of a block take turns from barrier to barrier, first
/// in one order and then in the other, so that a missing barrier gives a wrong answer.
constexpr auto kHostCuda = R"(
#pragma GCC optimize("O1")
#include <math.h>

#include <ucontext.h>
#define __device__
#define __global__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __syncwarp(mask)
#define __longlong_as_double(bits) __builtin_bit_cast(double, bits)
static struct { int x; } threadIdx, blockIdx;
static ucontext_t scheduler, threads[128];
static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }
static void (*body)();
static int running;
static void run_thread() { body(); --running; }
extern "C" bool pretend_launch(void (*call)(), int blocks, int size) {
  constexpr long kStack = 1 << 20;
  static char stacks[128][kStack];
  body = call;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (int i = 0; i < size; ++i) {
      getcontext(&threads[i]);
      threads[i].uc_stack = {stacks[i], 0, kStack};
      threads[i].uc_link = &scheduler;
      makecontext(&threads[i], run_thread, 0);
    }
    running = size;
    for (int turn = blockIdx.x; running == size; ++turn) {
      for (int i = 0; i < size; ++i) {
        threadIdx.x = turn % 2 == 0 ? i : size - 1 - i;
        swapcontext(&scheduler, &threads[threadIdx.x]);
      }
    }
    if (running != 0) return false;
  }
  return true;
}
)";

/// The device's addresses have this bit set, so that the host crashes on them as it would on a
/// GPU's.
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 55;

void* on_host(const void* address) {
  return std::bit_cast<void*>(std::bit_cast<uintptr_t>(address) & ~kDeviceBit);
}

class PretendedMemory final : public c10::Allocator {
 public:
  static PretendedMemory& get() {
    static auto* memory = new PretendedMemory;  // Outlives every tensor.
    return *memory;
  }

  /// New memory is NaN, so that reading it before writing shows.
  c10::DataPtr allocate(size_t bytes) override {
    auto& meter = gpu_meter();
    const auto wanted = meter.bytes_in_use + static_cast<int64_t>(bytes);
    TORCH_CHECK_WITH(OutOfMemoryError, wanted <= meter.capacity, "Tried to allocate ", bytes,
                     " bytes");
    if (bytes == 0) return {nullptr, kPretended};
    auto* data = std::memset(c10::alloc_cpu(bytes), 0xff, bytes);
    sizes_[data] = static_cast<int64_t>(bytes);
    meter.bytes_in_use = wanted;
    meter.most_bytes = std::max(meter.most_bytes, wanted);
    return {std::bit_cast<void*>(std::bit_cast<uintptr_t>(data) | kDeviceBit), data, release,
            kPretended};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(on_host(to), on_host(from), bytes);
  }

 private:
  static void release(void* data) {
    gpu_meter().bytes_in_use -= get().sizes_.extract(data).mapped();
    c10::free_cpu(data);
  }

  std::map<void*, int64_t> sizes_;
};

struct PretendedGuard final : c10::impl::NoOpDeviceGuardImpl<at::kPrivateUse1> {
  at::Device getDevice() const override { return kPretended; }
  at::Device exchangeDevice(at::Device) const override { return kPretended; }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  c10::Stream getStream(at::Device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, kPretended);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
};

struct PretendedHooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
};

Tensor host_view(const Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(on_host(tensor.data_ptr()), tensor.sizes(), tensor.strides(),
                       tensor.scalar_type());
}

Tensor pretended_empty(at::IntArrayRef size, at::IntArrayRef stride,
                       std::optional<at::ScalarType> type, std::optional<at::Layout>,
                       std::optional<at::Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(size, stride, &PretendedMemory::get(),
                                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                           c10::dtype_or_default(type));
}

/// An operator's own copies are only how the pretence computes.
thread_local bool is_computing = false;

Tensor pretended_copy(const Tensor& from, const Tensor& to, bool /*non_blocking*/) {
  if (!is_computing && to.is_cpu() && to.numel() > 0) gpu_meter().reads.push_back(to.numel());
  if (!is_computing && from.is_cpu()) gpu_meter().numbers_written += from.numel();
  host_view(to).copy_(host_view(from));
  return to;
}

/// Computes on the CPU, after the check that CUDA's operators make.
void pretended_operator(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& name = op.schema().name();
  const bool takes_numbers =
      op.hasTag(at::Tag::pointwise) || name.contains("fill") || name == "aten::where";
  replace_tensors(std::span(*stack).last(op.schema().arguments().size()), [&](const Tensor& x) {
    TORCH_CHECK(!x.is_cpu() || name == "aten::index" || (x.dim() == 0 && takes_numbers) ||
                    x.unsafeGetTensorImpl()->is_wrapped_number(),
                name, " got tensors on two devices");
    return x;
  });
  // These give the host a number, or a tensor whose size it must wait for.
  for (const auto* waits :
       {"_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique"}) {
    if (name.substr(6) == waits) gpu_meter().reads.push_back(1);
  }
  const auto restore = c10::make_scope_exit(
      [was_computing = std::exchange(is_computing, true)] { is_computing = was_computing; });
  at::native::cpu_fallback(op, stack, true);
}

void register_pretended_device() {
  c10::register_privateuse1_backend("pretended");
  c10::SetAllocator(at::kPrivateUse1, &PretendedMemory::get());
  c10::impl::DeviceGuardImplRegistrar(at::kPrivateUse1, new PretendedGuard);
  at::RegisterPrivateUse1HooksInterface(new PretendedHooks);
  static torch::Library rest(torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__,
                             __LINE__);
  rest.fallback(torch::CppFunction::makeFromBoxedFunction<&pretended_operator>());
  static torch::Library own(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__,
                            __LINE__);
  own.impl("empty_strided", pretended_empty);
  own.impl("empty.memory_format",
           [](at::IntArrayRef size, std::optional<at::ScalarType> type, std::optional<at::Layout>,
              std::optional<at::Device>, std::optional<bool>, std::optional<at::MemoryFormat>) {
             return pretended_empty(size, c10::contiguous_strides(size), type, {}, {}, {});
           });
  own.impl("_copy_from", pretended_copy);
  own.impl("_copy_from_and_resize", [](const Tensor& from, const Tensor& to) {
    if (to.sizes() != from.sizes()) to.set_data(to.new_empty(from.sizes()));
    return pretended_copy(from, to, false);
  });
  // As between the CPU and CUDA, a module's tensors may change their device.
  own.impl("_has_compatible_shallow_copy_type", [](const Tensor&, const Tensor&) { return true; });
  own.impl("as_strided", at::native::as_strided_tensorimpl);
  own.impl("unfold", at::native::unfold);
  own.impl("view", at::native::view);
  own.impl("_reshape_alias", at::native::_reshape_alias);
}

GpuProgram load_on_host(const std::string& source) {
  return [library = compile::load_kernel(kHostCuda + source)](const char* name,
                                                              const OdeonLaunch& launch) {
    auto words = std::bit_cast<std::array<uintptr_t, sizeof(launch) / sizeof(void*)>>(launch);
    for (auto& address : std::span(words).subspan(offsetof(OdeonLaunch, steps) / sizeof(void*))) {
      ASSERT_TRUE(address == 0 || (address & kDeviceBit) != 0)
          << name << " was given the host's memory";
      address &= ~kDeviceBit;
    }
    ++gpu_meter().launches[name];
    static std::function<void()> call;
    call = [&, entry = reinterpret_cast<void (*)(OdeonLaunch)>(dlsym(library.get(), name))] {
      entry(std::bit_cast<OdeonLaunch>(words));
    };
    const auto run =
        reinterpret_cast<bool (*)(void (*)(), int, int)>(dlsym(library.get(), "pretend_launch"));
    EXPECT_TRUE(
        run([] { call(); }, (launch.trajectories + kOdeonBlock - 1) / kOdeonBlock, kOdeonBlock))
        << "only some threads of " << name << " reach a barrier";
  };
}

void compile_for_real_gpus(const std::string& source, bool must_not_spill) {
  for (const int architecture : {80, 90}) {
    const auto log = compile_cuda(source, architecture).log;
    EXPECT_THAT(log, HasSubstr("bytes spill stores"));
    const bool spills = std::regex_search(log, std::regex(R"( [1-9]\d* bytes spill)"));
    EXPECT_FALSE(must_not_spill && spills) << log;
    fmt::print("compiled for sm_{}{}\n", architecture, spills ? ", with spills" : "");
  }
}

}  // namespace

GpuMeter& gpu_meter() {
  static GpuMeter meter;
  return meter;
}

Gpu test_gpu(bool must_not_spill) {
  if (cuda_device_count() == 0) {
    static std::once_flag once;
    std::call_once(once, register_pretended_device);
    // Autograd starts its threads once, perhaps before this device was there.
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  }
  auto gpu = cuda_device_count() > 0 ? cuda_gpu()
                                     : Gpu{.device = kPretended,
                                           .load = load_on_host,
                                           .name = "pretended",
                                           .memory_bytes = int64_t{80} << 30,
                                           .processors = 132,
                                           .resident_threads = int64_t{132} * 2048};
  gpu.load = [must_not_spill, load = gpu.load](const std::string& source) {
    if (ODEON_HAS_CUDA) compile_for_real_gpus(source, must_not_spill);
    return load(source);
  };
  return gpu;
}

}  // namespace odeon::test
