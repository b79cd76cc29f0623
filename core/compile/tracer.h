#pragma once

#include <functional>
#include <unordered_map>

#include "odeon/core/compile/interception.h"
#include "odeon/core/compile/lowering.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

/// Records torch operators into a graph by intercepting them at the dispatcher.
///
/// The traced function only ever holds stand-ins whose data cannot be read. Behind each is a
/// tensor of the same shape that holds one instruction id per element, or for arrays a `reference`,
/// so an operator that merely rearranges elements is traced by running it on the ids.
class Tracer {
 public:
  Tracer(Graph& graph, const Step& step);

  /// The tracer that is running on this thread, if any.
  static Tracer* active();
  Tensor run(const std::function<Tensor()>& function);

  Graph& graph() const { return graph_; }
  /// Stand-ins for a function's arguments. Each of `batch` rows has inputs of its own, and the last
  /// has the first ones.
  StepInputs arguments(const StepColumns& columns, int64_t batch);
  Tensor symbolic(const Tensor& ids, at::ScalarType type);
  /// A tensor that does not depend on the inputs gives constants.
  Tensor ids(const Tensor& tensor);

  Tensor look_up(Op op, std::span<const double> list, const Tensor& x);
  Tensor variable(const Tensor& value);
  Tensor derivative(const Tensor& result, const Tensor& variable, const Tensor& direction);

  // For arrays. The last two need a batch of one row.
  Id vector(const Tensor& tensor);
  Tensor stand_in_for(Id vector, at::IntArrayRef shape);
  Tensor apply(Op op, std::span<const Tensor> operands);
  Tensor jacobian(const Tensor& result, const Tensor& variable, const SparsePattern& pattern);
  Tensor solve(std::shared_ptr<const SparsePattern> pattern, const Tensor& entries,
               const Tensor& right_side);

 private:
  struct Symbol {
    Tensor stand_in;  ///< Held so that its address stays its own.
    Tensor ids;
    int64_t offset = -1;  ///< Among the shared tensors, if it is one of them.
    bool transposed = false;
    bool is_fresh = false;  ///< It was computed in the trace, and nothing else shares its memory.
  };
  using Values = std::vector<c10::IValue>;

  bool has_arrays() const { return graph_.form() == Form::Arrays; }
  Symbol* find(const Tensor& tensor);
  Tensor add(Symbol symbol, at::IntArrayRef shape, at::ScalarType type);
  bool is_symbolic(const c10::IValue& value);
  at::ScalarType result_type(const c10::OperatorHandle& op, Values arguments);
  std::optional<Tensor> keep_shared(std::string_view name, const Values& arguments);
  std::optional<Tensor> layer(std::string_view name, const Values& arguments);
  Values rearrange(const c10::OperatorHandle& op, Values arguments);
  Tensor overwrite(const c10::OperatorHandle& op, const Values& arguments);
  Tensor lower(const Lowering& lowering, const c10::OperatorHandle& op, Values arguments);
  std::optional<Values> record(const c10::OperatorHandle& op, const Values& arguments);
  void intercept(const c10::OperatorHandle& op, torch::jit::Stack& stack);

  Graph& graph_;
  int64_t weight_count_;
  int64_t variables_ = 0;
  int64_t new_elements_ = 0;                         ///< Since unused symbols were last dropped.
  std::unordered_map<const void*, Symbol> symbols_;  ///< By the tensor, or else by its memory.
};

}  // namespace odeon::compile
