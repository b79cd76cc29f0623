#include "odeon/core/compile/execution.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "odeon/core/error.h"
#include "odeon/core/stopwatch.h"

namespace odeon {

double ExecutionRecord::total_seconds() const {
  return std::ranges::fold_left(std::views::values(device_seconds), 0.0, std::plus());
}

std::string ExecutionRecord::main_device() const {
  const auto longest =
      std::ranges::max_element(device_seconds, {}, [](const auto& entry) { return entry.second; });
  return longest == device_seconds.end() ? "cpu" : longest->first;
}

Gpu Execution::gpu_for(at::Device device) const {
  if (gpu) return *gpu;
  return device.is_cuda() && cuda_device_count() > 0 ? cuda_gpu(device.index()) : Gpu{device};
}

double Execution::seconds_of(const std::function<void()>& work) const {
  const Stopwatch clock;
  const double compiled_before = record->compile_seconds;
  work();
  return clock.seconds() - (record->compile_seconds - compiled_before);
}

std::string Execution::backend_name() const {
  if (!is_fused()) return "eager";
  return record->ran_eagerly_on_gpu || record->spared_compiling ? "partly eager" : "fused";
}

std::string Execution::describe() const {
  const auto main = record->main_device();
  std::vector<std::string> places;
  for (const auto& [device, seconds] : record->device_seconds) {
    places.insert(device == main ? places.begin() : places.end(),
                  fmt::format("{} for {:.3g} s", device, seconds));
  }
  if (places.size() <= 1) places = {main};
  return fmt::format("{} on {}", backend_name(), fmt::join(places, " and "));
}

void warn_gpu_failed(const c10::Error& error) {
  const std::string_view cause = error.what_without_backtrace();
  warn(fmt::format("the GPU cannot be used, so the CPU goes on: {}",
                   cause.substr(0, cause.find('\n'))));
}

}  // namespace odeon
