#pragma once

#include <memory>
#include <span>
#include <vector>

#include "odeon/core/compile/ports.h"

namespace odeon {

/// One row of a table of inputs, which holds from its time up to that of the next.
struct Knot : Ports {
  explicit Knot(int64_t inputs) : time(add(1)), values(add(inputs)), slopes(add(inputs)) {}
  Port time, values, slopes;
};

/// Time axes, which trajectories may share: where each starts, when results are wanted, and the
/// inputs along it.
class Courses {
 public:
  struct Course {
    double start;
    double end;  ///< The last output, or the start.
    int64_t first_output;
    int64_t outputs;
    int64_t first_knot;
  };

  explicit Courses(int64_t inputs) : knot_(inputs) {}

  /// `outputs` ascend from `start`. `knots` are rows of a Knot, and the first lies at `start`;
  /// there are none without inputs. Gives the course's number.
  int64_t add(double start, std::span<const double> outputs, std::span<const double> knots = {});

  const Course& operator[](int64_t number) const { return courses_[number]; }
  int64_t size() const { return std::ssize(courses_); }
  std::span<const double> outputs_of(int64_t number) const;
  std::span<const double> knot(int64_t row) const {
    return std::span(knots_).subspan(row * knot_.columns(), knot_.columns());
  }

  /// Views of all outputs and of all knots. An infinite time follows those of each course.
  Tensor output_table() const;
  Tensor knot_table() const;

 private:
  Knot knot_;
  std::vector<Course> courses_;
  std::vector<double> outputs_;
  std::vector<double> knots_;
};

/// What is solved, apart from the initial states and the fitted values.
struct Trajectories {
  std::shared_ptr<const Courses> courses;
  std::vector<int64_t> course_of;
  Tensor fixed;  ///< Float64 `[trajectories, fixed columns]`, contiguous.

  /// One for each row of `fixed`, all on one course.
  static Trajectories alike(const Tensor& fixed, double start, std::span<const double> outputs);

  int64_t size() const { return std::ssize(course_of); }
  const Courses::Course& course(int64_t trajectory) const {
    return (*courses)[course_of[trajectory]];
  }
};

}  // namespace odeon
