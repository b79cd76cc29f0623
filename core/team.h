#pragma once

#include <functional>
#include <span>
#include <string>

#include "odeon/core/tensor.h"

namespace odeon {

/// Processes that train one model together. Each works on its share, and all get the same sums, so
/// all take the same steps. Every process must make the same calls, in the same order.
struct Team {
  int64_t rank = 0;
  int64_t size = 1;
  std::function<void(std::span<double>)> add_up;  ///< Over all processes, in place.

  bool leads() const { return rank == 0; }

  /// The team that splits `count` items. With too few of them, each process does all, alone.
  Team for_items(int64_t count) const { return count < size ? Team{} : *this; }
  /// Where this process's share of `count` items starts and ends.
  std::pair<int64_t, int64_t> share(int64_t count) const {
    return {count * rank / size, count * (rank + 1) / size};
  }
  Tensor own_rows(const Tensor& all) const;

  Tensor sum(const Tensor& values) const;
  double sum(double value) const;
  /// The rows of all processes, in order.
  Tensor join(const Tensor& rows) const;
  std::string join(const std::string& text) const;
};

}  // namespace odeon
