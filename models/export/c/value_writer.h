#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <vector>

#include "odeon/models/export/c/band.h"
#include "odeon/models/export/c/static_data.h"

namespace odeon::c_export {

/// Writes the instructions of a graph as lines of one C function. Instruction n is called `vn`. A
/// scalar is a local constant, and vectors take turns in the array `work`.
class ValueWriter {
 public:
  using Id = compile::Id;

  ValueWriter(const compile::Graph& graph, StaticData& data) : graph_(graph), data_(data) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  void indent() { ++depth_; }
  void outdent() { --depth_; }

  /// Throws Unsupported for an instruction that only gradients have.
  void compute(Id id);
  /// Defines a value as a copy of `array`, from `first` on.
  void load(Id id, std::string_view array, int64_t first);
  /// Copies a value there. A scalar fills any width.
  void store(Id id, std::string_view array, int64_t first, int64_t width);
  /// Nothing reads it any more.
  void release(Id id);

  /// A scalar, or the address of a vector.
  std::string name(Id id);
  const std::string& text() const { return text_; }
  int64_t work_size() const { return work_size_; }

 private:
  struct Slot {
    int64_t offset, size;
  };

  std::string input_name(const compile::Instruction& input);
  /// In a loop over `i`.
  std::string element(Id id);
  /// Of a scalar too.
  std::string address(Id id);
  std::string reserve(Id id, int64_t size);
  const Band& band_of(Id factor);

  void write_elementwise(Id id);
  void write_into(const std::string& target, Id id);
  void write_layer(const std::string& target, const compile::Instruction& linear);
  void write_collect(const std::string& target, const compile::Instruction& collect);

  const compile::Graph& graph_;
  StaticData& data_;
  std::string text_;
  size_t depth_ = 1;
  std::map<Id, Slot> slots_;
  std::map<int64_t, std::vector<int64_t>> free_offsets_;  ///< By size.
  int64_t work_size_ = 0;
  std::map<const SparsePattern*, Band> bands_;
};

}  // namespace odeon::c_export
