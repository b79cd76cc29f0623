#pragma once

#include <initializer_list>
#include <utility>

#include "odeon/core/tensor.h"

namespace odeon {

/// Some neighbouring columns of a `[batch, columns]` tensor.
struct Port {
  int64_t offset = 0;
  int64_t size = 0;

  Tensor operator()(const Tensor& rows) const { return rows.narrow(1, offset, size); }
  bool contains(int64_t column) const { return column >= offset && column < end(); }
  int64_t end() const { return offset + size; }
};

/// Gives names to the columns of a tensor, so that its writer and its readers share one layout:
///
///     struct Span : Ports { Port from = add(1), to = add(1); };
class Ports {
 public:
  Port add(int64_t size) { return {std::exchange(columns_, columns_ + size), size}; }
  int64_t columns() const { return columns_; }

  /// One tensor from a value for each port. A value of one column fills a wider port.
  Tensor join(std::initializer_list<std::pair<Port, Tensor>> values) const;

 private:
  int64_t columns_ = 0;
};

}  // namespace odeon
