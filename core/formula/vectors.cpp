#include "odeon/core/formula/vectors.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "odeon/core/formula/formula.h"
#include "odeon/core/formula/functions.h"

namespace odeon {
namespace {

int64_t whole_number(const Tensor& value, std::string_view what) {
  require(value.dim() == 0, "{} must be a constant whole number", what);
  const auto number = value.item<double>();
  // A count such as 0.3 / 0.1 is whole only to rounding.
  require(std::abs(number) < 1e15 && std::abs(number - std::round(number)) <= 1e-9,
          "{} must be a whole number, got {}", what, number);
  return std::llround(number);
}

std::optional<int64_t> slice_part(const Tensor& value) {
  if (value.dim() == 0 && std::isnan(value.item<double>())) return std::nullopt;
  return whole_number(value, "each part of a slice");
}

void require_allowed_length(int64_t length) {
  require(length >= 1 && length <= kLongestVector, "a vector has 1 to {} elements, got {}",
          kLongestVector, length);
}

std::string describe_factor(int64_t length, int64_t rows) {
  return rows > 0 ? fmt::format("a {} by {} matrix", rows, length / rows)
                  : fmt::format("a vector of {}", length);
}

}  // namespace

Tensor as_vector(const Tensor& value) { return value.dim() == 0 ? value.reshape({1, 1}) : value; }

Tensor vector_element(const Tensor& vector, const Tensor& index) {
  const auto position = whole_number(index, "an index");
  const auto length = length_of(vector);
  require(position >= -length && position < length,
          "the index {} is outside a vector of {} element(s)", position, length);
  return as_vector(vector).narrow(1, position < 0 ? position + length : position, 1);
}

Tensor vector_slice(const Tensor& vector, const Tensor& from, const Tensor& to,
                    const Tensor& step) {
  const auto length = length_of(vector);
  const auto stride = slice_part(step).value_or(1);
  require(stride != 0, "the step of a slice cannot be 0");
  const auto end_at = [&](const Tensor& part, int64_t otherwise) {
    const auto index = slice_part(part);
    if (!index) return otherwise;
    require(std::abs(*index) <= length, "a slice reaches {}, outside a vector of {} element(s)",
            *index, length);
    return *index < 0 ? *index + length : *index;
  };
  const auto first = stride > 0 ? end_at(from, 0) : std::min(end_at(from, length), length - 1);
  const auto end = end_at(to, stride > 0 ? length : -1);
  require(stride > 0 ? first < end : first > end, "a slice takes none of the {} element(s)",
          length);
  if (stride > 0) return as_vector(vector).slice(1, first, end, stride);
  return as_vector(vector).index_select(1, at::arange(first, end, stride, at::kLong));
}

Tensor vector_roll(const Tensor& vector, const Tensor& shift) {
  return at::roll(as_vector(vector), {whole_number(shift, "a shift") % length_of(vector)}, {1});
}

Tensor vector_differences(const Tensor& vector) {
  require(length_of(vector) > 1, "'diff' needs at least 2 elements, got 1");
  return vector.slice(1, 1) - vector.slice(1, 0, -1);
}

Tensor vector_concat(const std::vector<Tensor>& parts) {
  int64_t batch = 1;
  int64_t length = 0;
  for (const auto& part : parts) {
    if (part.dim() > 0 && part.size(0) != 1) batch = part.size(0);
    length += length_of(part);
  }
  require_allowed_length(length);
  std::vector<Tensor> rows;
  for (const auto& part : parts) rows.push_back(part.expand({batch, length_of(part)}));
  return at::cat(rows, 1);
}

Tensor vector_ramp(const Tensor& first, const Tensor& last, const Tensor& count) {
  const auto length = whole_number(count, "the count of 'linspace'");
  require_allowed_length(length);
  require(length_of(first) == 1 && length_of(last) == 1,
          "each end of 'linspace' must be one number, got {} and {}", length_of(first),
          length_of(last));
  // Dividing last keeps whole numbers whole.
  return first + (last - first) * at::arange(length, at::kDouble).unsqueeze(0) /
                     std::max<int64_t>(length - 1, 1);
}

Tensor vector_product(const Tensor& left, const Tensor& right, const Tensor& left_rows,
                      const Tensor& right_rows) {
  const auto of_left = whole_number(left_rows, "rows");
  const auto of_right = whole_number(right_rows, "rows");
  const auto rows = std::max<int64_t>(of_left, 1);
  const auto inner = of_right > 0 ? of_right : length_of(right);
  require(length_of(left) == rows * inner && length_of(right) % inner == 0,
          "'@' cannot multiply {} by {}{}", describe_factor(length_of(left), of_left),
          describe_factor(length_of(right), of_right),
          of_left + of_right == 0 ? "; write a matrix as a list of rows of one length" : "");
  const auto a = as_vector(left);
  const auto b = as_vector(right);
  if (of_left + of_right == 0) return (a * b).sum(1, true);
  const auto columns = length_of(right) / inner;
  require_allowed_length(rows * columns);
  const auto batch = a.size(0) == 1 ? b.size(0) : a.size(0);
  return at::bmm(a.expand({batch, -1}).reshape({batch, rows, inner}),
                 b.expand({batch, -1}).reshape({batch, inner, columns}))
      .reshape({batch, rows * columns});
}

}  // namespace odeon
