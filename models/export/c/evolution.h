#pragma once

#include <map>

#include "odeon/models/export/c/function_writer.h"
#include "odeon/models/model.h"

namespace odeon::c_export {

/// How many breaks a model remembers for each group of formulas, before it searches again.
constexpr int64_t kBreaksAhead = 64;

/// The part of a C file that moves the states on in time: the function `advance`, with all that it
/// needs beside the generated functions.
struct Evolution {
  std::map<std::string, std::string> macros;
  std::string text;
  int64_t break_groups = 0;
  SolverOptions options;     ///< For messages.
  std::string out_of_range;  ///< What a surrogate or a PINN says outside of its training.
};

/// For the solver of a UDE or a surrogate, or the networks of a PINN. All models share their code.
/// `episodes` has one for each node, and `may_be_stiff` lets `method: auto` change its method.
Evolution evolution_of(const std::vector<std::shared_ptr<Model>>& models, const Timeline& episodes,
                       bool may_be_stiff, FunctionWriter& functions);

}  // namespace odeon::c_export
