#pragma once

#include <fmt/format.h>

#include <set>
#include <string>

#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// The blocks that the values inside one function's networks take in turn. Compilers would give
/// each value a place of its own on the stack, which suits only small functions on the CPU.
struct SpareBlocks {
  /// For the function that computes `values`.
  SpareBlocks(const Graph& graph, const KernelLayout& layout, const std::vector<Id>& values);

  /// For the top of the function.
  std::string declarations() const;
  /// What a block's declaration starts with.
  const char* storage() const { return are_off_stack ? "static thread_local " : ""; }

  bool are_off_stack = false;
  bool are_used = false;
  std::map<int, int> counts;  ///< By their width.
};

/// The most that one function's blocks, or a tape, may take of a CPU's stack. Threads may have as
/// little as 2 MB, and the sum over inlined functions counts.
constexpr int64_t kMostStackBytes = 256 << 10;

/// Writes a run of instructions as C++. Neighbouring elementwise instructions share a loop, and
/// only values that something outside that loop reads go to memory.
class BodyWriter {
 public:
  /// With `hoisted`, the statements compute in float64 from the raw inputs.
  BodyWriter(const KernelPlan& plan, const KernelLayout& layout, bool hoisted,
             SpareBlocks* spare = nullptr)
      : plan_(plan),
        graph_(plan.graph),
        layout_(layout),
        hoisted_(hoisted),
        spare_(spare != nullptr && spare->are_used ? spare : nullptr) {}

  /// A statement at the end, in which {0} is a vector of the value and `i` is that vector's index.
  struct Result {
    Id value;
    std::string statement;
  };

  /// Values in `kept` stay in memory, for code that follows.
  std::string write(const std::vector<Id>& order, const std::vector<Result>& results,
                    std::set<Id> kept = {});

  /// One vector of a value: in a loop, that of the index `i`.
  std::string vector(Id id) const;

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += "  " + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  bool in_loop(Id id, int width) const;
  void note_read(Id id, size_t reader);
  bool is_in_register(Id id) const;
  std::string block(Id id) const;
  void define(Id id);
  void declare(Id id);
  void release_blocks(const std::vector<Id>& group);
  void write_loop(const std::vector<Id>& group, const std::vector<Result>& results);
  void write_prefetches(const std::vector<Id>& group);
  void write_call(Id id);
  void write_outer(const Instruction& instruction);

  const KernelPlan& plan_;
  const Graph& graph_;
  const KernelLayout& layout_;
  bool hoisted_;
  SpareBlocks* spare_;
  std::map<Id, size_t> group_of_;
  std::map<Id, size_t> last_reader_;          ///< A group too.
  std::map<int, std::vector<Id>> occupants_;  ///< Of the spare blocks of each width; -1 for none.
  std::set<Id> kept_;
  std::set<Id> stored_;
  size_t current_ = 0;
  std::string text_;
};

}  // namespace odeon::compile
