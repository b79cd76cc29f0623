#include "odeon/core/compile/execution.h"

#include <utility>

#include "odeon/core/compile/graph.h"
#include "odeon/core/error.h"

namespace odeon {

void Fallback::give_up(std::string_view reason, bool on_gpu) {
  const auto message =
      fmt::format("the model cannot be compiled{}: {}", on_gpu ? " for the GPU" : "", reason);
  if (execution_.backend == Backend::Fused) throw compile::Unsupported(message);
  if (on_gpu) {
    warn(message + "; running it on the CPU");
  } else if (!std::exchange(execution_.record->fell_back, true)) {
    warn(message + "; running it eagerly, which is much slower");
  }
  (on_gpu ? left_gpu_ : gave_up_) = true;
}

}  // namespace odeon
