#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace odeon {

struct Curve {
  enum class Style : uint8_t { Line, Reference, Points, Band, Crosses, Intervals };

  std::string name;
  Style style = Style::Line;
  int64_t colour = 0;
  std::vector<double> x;
  std::vector<double> y;  ///< NaN leaves a gap.
};

/// Colours on a grid, behind a figure's curves.
struct Field {
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> values;  ///< y varies fastest; NaN is drawn grey.
  bool is_signed = false;      ///< Drawn in two colours, with white for zero.
  std::vector<double> range;   ///< The values at the ends of the colours, if not its own.
};

struct Figure {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Curve> curves;
  std::vector<double> marks;  ///< Vertical lines.
  bool logarithmic = false;
  Field field;
  bool has_dates = false;  ///< Its x are milliseconds since 1970, on the local clock.
};

struct Table {
  std::string title;
  std::vector<std::vector<std::string>> rows;  ///< The first is the header.
};

struct Page {
  std::string title;
  std::vector<std::pair<std::string, std::string>> rows;
  std::vector<std::string> warnings;
  std::vector<Figure> figures;
  std::vector<Table> tables;

  /// One file that needs no network. Long curves are thinned, keeping their peaks.
  std::string html() const;
};

}  // namespace odeon
