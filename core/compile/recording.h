#pragma once

#include "odeon/core/compile/control.h"
#include "odeon/core/compile/trace.h"

namespace odeon::compile {

/// Each statement applies only to the rows that are running.
struct Statement {
  enum class Kind : uint8_t {
    Compute,      ///< The instructions `values`, in order.
    Read,         ///< `results[0]` is the variable `target`.
    Write,        ///< The variable `target` becomes `values[0]`.
    LookUp,       ///< `results` are the row `values[0]` of the table `target`.
    Append,       ///< `values` are added to the log `target`.
    When,         ///< `body` runs where `values[0]` holds.
    Loop,         ///< `body` runs until all rows have left it.
    LeaveUnless,  ///< Rows leave the loop around it, unless `values[0]` holds.
  };

  Kind kind;
  size_t target = 0;
  std::vector<Id> values;
  std::vector<Id> results;  ///< Inputs of Source::Local.
  std::vector<Statement> body;
  Id graph_size = 0;  ///< When `body` began. It reads earlier instructions from outside.
};

/// A Program as statements on variables. Among scalars, each column is a value of its own; among
/// arrays, a whole tensor is one. Every instruction is computed before it is used,
/// and stays valid to the end of the body that computes it.
struct Recording {
  Trace trace;  ///< Its outputs are all that the statements use.
  std::vector<Statement> statements;
  std::vector<int64_t> variables;  ///< Their widths.
};

/// Throws Unsupported as `trace` does, but does not check that rows stay apart.
Recording record(const Program& program);

}  // namespace odeon::compile
