#pragma once

#include <map>
#include <set>
#include <string>

#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// What a kernel of arrays reads from the host, so that its text does not grow with the arrays.
struct ArrayData {
  std::vector<double> constants;
  std::vector<int> runs;  ///< Five numbers each, as `collect` in operations.inc reads them.
  std::vector<std::shared_ptr<const SparsePattern>> patterns;
};

/// Writes instructions on arrays as C++. Neighbouring elementwise instructions share a loop, a
/// slice is a pointer, and other vectors take turns in the array `work`.
class ArrayWriter {
 public:
  ArrayWriter(const KernelPlan& plan, const KernelLayout& layout, ArrayData& data);

  /// Values in `kept` stay, for code that follows in the same function.
  std::string write(const std::vector<Id>& order, const std::set<Id>& kept);
  /// What follows finds forward values only on the tape.
  void begin_reverse();

  /// The instruction in whose memory a value lies.
  Id owner(Id id) const;
  /// Of the first element.
  std::string address(Id id);
  /// A vector with a scalar in all its lanes.
  std::string scalar(Id id);
  /// Gives the address of new memory that stays until the function ends.
  std::string reserve(int64_t width);
  /// Defines a value as a copy of what lies at `source`.
  std::string define_copy(Id id, const std::string& source);

  int64_t tape_size() const { return tape_size_; }
  int64_t work_size() const { return work_size_; }

 private:
  using Group = std::vector<Id>;

  bool is_view(Id id) const;
  bool is_in_loop(Id id) const;
  std::vector<Group> groups_of(const std::vector<Id>& order) const;
  void lay_out_tape();
  int64_t allocate(int64_t width);
  void place(Id id);

  std::string loop(const Group& group, const std::set<Id>& stored);
  std::string scalar_definition(Id id);
  std::string call(Id id, const std::string& target);
  std::string collection(const Instruction& collect, const std::string& target);
  std::string layer(const Instruction& linear, const std::string& target);
  std::string outer_products(const Group& group);

  const KernelPlan& plan_;
  const Graph& graph_;
  const KernelLayout& layout_;
  ArrayData& data_;
  std::map<Id, int64_t> on_tape_, in_work_, in_constants_;
  std::multimap<int64_t, int64_t> free_;  ///< Offsets in `work`, by their size.
  int64_t tape_size_ = 0;
  int64_t work_size_ = 0;
  int64_t work_used_ = 0;
  bool is_reverse_ = false;
};

}  // namespace odeon::compile
