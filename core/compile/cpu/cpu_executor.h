#pragma once

#include <memory>

#include "odeon/core/compile/executor.h"
#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// Runs one kernel, so only the methods that suit its variant may be called. Throws Unsupported if
/// the kernel cannot be built.
std::unique_ptr<Executor> make_cpu_executor(std::shared_ptr<const Step> step, const Trace& trace,
                                            const KernelShape& shape);

}  // namespace odeon::compile
