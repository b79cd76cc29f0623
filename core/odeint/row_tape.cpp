#include "odeon/core/odeint/row_tape.h"

#include <algorithm>
#include <ranges>

#include "odeon/core/compile/trace.h"
#include "odeon/core/error.h"

namespace odeon::odeint {
namespace {

using compile::Unsupported;

constexpr auto kMixesRows =
    "its rows read each other or depend on their number (a flat y0 is compiled as one system)";
/// In a longer vector, each element may be a row.
constexpr int64_t kLongestSystemByDefault = 32;
constexpr int64_t kRowsOfTheTracersCheck = 3;

/// The function has a batch of this shape, if all its checks pass.
class BatchGuess {
 public:
  /// With `slices_captures`, a captured tensor that begins like the batch has a row for each.
  BatchGuess(const Subject& subject, const Evaluation& whole, Shape batch, bool slices_captures)
      : subject_(subject),
        whole_(whole),
        batch_(std::move(batch)),
        rows_(c10::multiply_integers(batch_)),
        slices_captures_(slices_captures) {}

  RowTape checked() const {
    const Shape single(batch_.size(), 1);
    auto one = rows_ == 1 ? whole_ : evaluate(single);
    if (!grows_with_rows(one.tape)) throw Unsupported(kMixesRows);
    if (rows_ == 1) return {std::move(one.tape), 1};
    for (size_t dim = 0; dim < batch_.size(); ++dim) {
      auto few = single;
      few[dim] = kRowsOfTheTracersCheck;
      if (batch_[dim] > 1) require_rows_apart(evaluate(few));
    }
    if (!repeats_the_batch(one.tape)) throw Unsupported(kMixesRows);
    return {std::move(one.tape), rows_};
  }

 private:
  bool begins_like_batch(at::IntArrayRef shape) const {
    return shape.size() >= batch_.size() && shape.slice(0, batch_.size()) == batch_;
  }

  /// The function on copies of the first row.
  Evaluation evaluate(const Shape& batch) const {
    const auto copies = [&](const Tensor& tensor) {
      if (!begins_like_batch(tensor.sizes())) return tensor;
      auto first = tensor;
      auto shape = tensor.sizes().vec();
      for (int64_t dim = 0; dim < std::ssize(batch); ++dim) {
        first = first.narrow(dim, 0, 1);
        shape[dim] = batch[dim];
      }
      return first.expand(shape).contiguous();
    };
    auto few = subject_;
    std::ranges::transform(few.state, few.state.begin(), copies);
    Probe probe{&whole_.tape};
    if (slices_captures_) probe.own_rows = copies;
    try {
      auto evaluation = record(few, probe);
      if (evaluation.tape.outline() == whole_.tape.outline()) return evaluation;
    } catch (const Unsupported&) {
      throw Unsupported(kMixesRows);  // It ran for the whole batch.
    }
    throw Unsupported(kMixesRows);
  }

  /// Whether each value is one that all rows share, or has the same size for each row.
  bool grows_with_rows(const Tape& one) const {
    for (const auto [own, all] : std::views::zip(one.shapes, whole_.tape.shapes)) {
      if (own != all && rows_ * c10::multiply_integers(own) != c10::multiply_integers(all))
        return false;
    }
    return std::ranges::all_of(
        std::views::zip(one.captures, whole_.tape.captures), [&](const auto& pair) {
          const auto& [own, all] = pair;
          return own.shape == all.shape ||
                 (own.kind == Capture::Kind::Other && begins_like_batch(all.shape));
        });
  }

  /// The captures are arguments of the trace, so a weight that is zero today hides nothing.
  static void require_rows_apart(const Evaluation& few) {
    const auto shapes = few.tape.state_shapes();
    Step step{.buffers = {at::zeros({}, at::kDouble)}};
    for (const auto& shape : shapes)
      step.columns.carry += c10::multiply_integers(shape) / kRowsOfTheTracersCheck;
    for (const auto& capture : few.tape.captures)
      step.buffers.push_back(at::zeros(capture.shape, at::kDouble));
    bool has_run = false;
    step.function = [&](const StepInputs& in) {
      const auto rates = few.tape.replay(step.buffers[0], from_rows(in.carry, shapes),
                                         {step.buffers.begin() + 1, step.buffers.end()});
      has_run = true;
      return to_rows(rates, kRowsOfTheTracersCheck);
    };
    try {
      compile::require_any_batch(step, {compile::Graph(Form::Arrays)});
    } catch (const Unsupported&) {
      if (has_run) throw Unsupported(kMixesRows);
      throw;
    }
  }

  /// Three rows cannot show everything, such as a roll by three. So some of the real ones are
  /// computed alone, from states that all differ.
  bool repeats_the_batch(const Tape& one) const {
    constexpr int64_t kComparedRows = 5;
    const at::NoGradGuard no_gradients;
    const auto time = subject_.time.to(at::kDouble);
    auto states = to_rows(subject_.state, rows_).to(at::kDouble);
    const auto ripple = at::arange(states.numel(), at::kDouble).square().sin().view_as(states);
    states = states + 0.01 * (2 + ripple) * at::where(states == 0, 1, states);
    const auto all = to_rows(
        whole_.tape.replay(time, from_rows(states, whole_.tape.state_shapes()), whole_.captured),
        rows_);
    for (int64_t i = 0; i < kComparedRows; ++i) {
      const auto row = i * (rows_ - 1) / (kComparedRows - 1);
      auto captured = whole_.captured;
      for (auto [value, capture] : std::views::zip(captured, one.captures)) {
        if (value.sizes() != capture.shape)
          value = value.reshape({rows_, -1})[row].reshape(capture.shape);
      }
      const auto state = from_rows(states.narrow(0, row, 1), one.state_shapes());
      const auto own = to_rows(one.replay(time, state, captured), 1)[0];
      const auto size = own.abs().nan_to_num(0, 0).max().item<double>();
      if (!at::allclose(own, all[row], 0, 1e-9 * size + 1e-14, true)) return false;
    }
    return true;
  }

  const Subject& subject_;
  const Evaluation& whole_;
  Shape batch_;
  int64_t rows_;
  bool slices_captures_;
};

/// The shapes that the batch may have, from the most rows to the fewest.
std::vector<Shape> possible_batches(const Parts& state) {
  auto common = state[0].sizes().vec();
  int64_t most_dimensions = 0;
  for (const auto& part : state) {
    common.erase(std::ranges::mismatch(common, part.sizes()).in1, common.end());
    most_dimensions = std::max(most_dimensions, part.dim());
  }
  if (common.empty() || most_dimensions == 1) {
    if (common.empty() || common[0] <= kLongestSystemByDefault) return {Shape{}};
    return {common, Shape{}};
  }
  std::vector<Shape> batches;
  for (auto dims = std::min(std::ssize(common), most_dimensions - 1); dims > 0; --dims)
    batches.emplace_back(common.begin(), common.begin() + dims);
  return batches;
}

}  // namespace

RowTape split_into_rows(const Subject& subject, const Evaluation& whole) {
  std::string obstacle;
  for (const auto& batch : possible_batches(subject.state)) {
    obstacle = kMixesRows;
    for (const bool slices_captures : {false, true}) {
      try {
        return BatchGuess(subject, whole, batch, slices_captures).checked();
      } catch (const Unsupported& reason) {
        if (obstacle == kMixesRows) obstacle = reason.what();
      } catch (const InputError&) {
        continue;  // A row of the result has another shape than a row of the state.
      } catch (const c10::Error&) {
        continue;  // The same of some value on the way.
      }
    }
  }
  throw Unsupported(obstacle);
}

}  // namespace odeon::odeint
