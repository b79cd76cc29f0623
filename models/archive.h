#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "odeon/core/error.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// Named float64 tensors and lists of text: what a checkpoint holds. docs/runs.md has the format.
struct Archive {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::vector<std::string>> texts;
  Place place;  ///< The file it was read from.

  /// Throws InputError if the file is damaged or comes from a later Odeon.
  static Archive read(const std::filesystem::path& file);
  /// Replaces the file in one step.
  void write(const std::filesystem::path& file) const;

  const Tensor& at(const std::string& name) const;
  double number(const std::string& name) const { return at(name).item<double>(); }
  void set(const std::string& name, double value) {
    tensors[name] = at::scalar_tensor(value, at::kDouble);
  }

  /// Puts all of `part`, with `prefix/` before each name, in place of what was there.
  void insert(const std::string& prefix, const Archive& part);
  /// What `insert` added under `prefix`.
  Archive part(const std::string& prefix) const;
};

}  // namespace odeon
