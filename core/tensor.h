#pragma once

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <span>
#include <vector>

namespace odeon {

using at::Tensor;

/// Copies numbers into a float64 tensor of the given shape.
inline Tensor to_tensor(std::span<const double> values, at::IntArrayRef shape = {-1}) {
  return at::tensor(at::ArrayRef(values.data(), values.size()), at::kDouble).reshape(shape);
}

/// Copies a tensor's elements, last index fastest.
inline std::vector<double> to_vector(const Tensor& tensor) {
  const auto flat = tensor.detach().to(at::kCPU, at::kDouble).contiguous();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

/// The elements of all tensors as one float64 vector on `device`.
inline Tensor end_to_end(std::span<const Tensor> tensors, at::Device device) {
  const auto options = at::device(device).dtype(at::kDouble);
  std::vector parts{at::empty({0}, options)};
  for (const auto& tensor : tensors) parts.push_back(tensor.flatten().to(options));
  return at::cat(parts);
}

inline Tensor to_indices(const std::vector<int64_t>& indices) {
  return at::tensor(indices, at::kLong);
}

}  // namespace odeon
