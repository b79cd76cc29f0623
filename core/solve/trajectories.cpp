#include "odeon/core/solve/trajectories.h"

#include <cmath>

namespace odeon {
namespace {

Tensor view_of(const std::vector<double>& values, int64_t columns) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): tables are only read.
  return at::from_blob(const_cast<double*>(values.data()), {std::ssize(values) / columns, columns},
                       at::kDouble);
}

}  // namespace

int64_t Courses::add(double start, std::span<const double> outputs, std::span<const double> knots) {
  courses_.push_back({start, outputs.empty() ? start : outputs.back(), std::ssize(outputs_),
                      std::ssize(outputs), std::ssize(knots_) / knot_.columns()});
  outputs_.insert(outputs_.end(), outputs.begin(), outputs.end());
  outputs_.push_back(INFINITY);
  knots_.insert(knots_.end(), knots.begin(), knots.end());
  knots_.insert(knots_.end(), knot_.columns(), INFINITY);
  return size() - 1;
}

std::span<const double> Courses::outputs_of(int64_t number) const {
  return std::span(outputs_).subspan(courses_[number].first_output, courses_[number].outputs);
}

Tensor Courses::output_table() const { return view_of(outputs_, 1); }
Tensor Courses::knot_table() const { return view_of(knots_, knot_.columns()); }

Trajectories Trajectories::alike(const Tensor& fixed, double start,
                                 std::span<const double> outputs) {
  const auto courses = std::make_shared<Courses>(0);
  return {courses, std::vector(fixed.size(0), courses->add(start, outputs)), fixed.contiguous()};
}

}  // namespace odeon
