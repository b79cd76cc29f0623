#pragma once

#include "odeon/core/odeint/odeint.h"

namespace odeon::odeint {

using Shape = std::vector<int64_t>;

/// The parts side by side, `[rows, columns]`. Each has `rows` as its leading dimensions.
Tensor to_rows(const Parts& parts, int64_t rows);

/// Undoes that for `[..., rows, columns]`. Further dimensions in front stay there.
Parts from_rows(const Tensor& rows, const std::vector<Shape>& shapes);

std::vector<Shape> shapes_of(const Parts& parts);

/// What a function gave, with the shapes and types of its states. Throws InputError if it cannot
/// have them.
Parts like_states(Parts rates, const Parts& states);

inline bool is_under_torch_func() {
  return c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchDynamicLayerFrontMode);
}

/// `to_vector` for a vector, but under torch.func too, whose tensors have no memory to read.
std::vector<double> numbers_in(const Tensor& vector);

/// A time as a function of these states gets it.
Tensor as_time_for(const Tensor& time, const Tensor& state);

}  // namespace odeon::odeint
