#include "odeon/apps/report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

extern "C" const char odeon_plotly_script[], odeon_report_page[];

namespace odeon {
namespace {

constexpr size_t kMostPointsPerCurve = 2400;

/// The points to draw: of each run of neighbours, the lowest, the highest and any gap.
std::vector<size_t> thinned(const std::vector<double>& y) {
  const size_t run = y.size() <= kMostPointsPerCurve ? 1 : 2 * y.size() / kMostPointsPerCurve + 1;
  std::vector<size_t> kept;
  for (size_t start = 0; start < y.size(); start += run) {
    std::array<size_t, 3> chosen{start, start, start};
    for (size_t i = start; i < std::min(start + run, y.size()); ++i) {
      if (y[i] < y[chosen[0]]) chosen[0] = i;
      if (y[i] > y[chosen[1]]) chosen[1] = i;
      if (std::isnan(y[i])) chosen[2] = i;
    }
    if (!std::isnan(y[chosen[2]])) chosen[2] = chosen[0];
    std::ranges::sort(chosen);
    std::ranges::unique_copy(chosen, std::back_inserter(kept));
  }
  return kept;
}

nlohmann::json curve_json(const Curve& curve) {
  constexpr std::array kStyles{"line", "reference", "points", "band", "crosses", "intervals"};
  std::vector<double> x;
  std::vector<double> y;
  for (const auto i : thinned(curve.y)) {
    x.push_back(curve.x[i]);
    y.push_back(curve.y[i]);
  }
  return {{"name", curve.name},
          {"style", kStyles.at(static_cast<size_t>(curve.style))},
          {"colour", curve.colour},
          {"x", x},
          {"y", y}};
}

}  // namespace

std::string Page::html() const {
  nlohmann::json report{{"title", title},
                        {"warnings", warnings},
                        {"rows", nlohmann::json::array()},
                        {"figures", nlohmann::json::array()}};
  for (const auto& [label, text] : rows)
    report["rows"].push_back(nlohmann::json::array({label, text}));
  report["tables"] = nlohmann::json::array();
  for (const auto& table : tables)
    report["tables"].push_back({{"title", table.title}, {"rows", table.rows}});
  for (const auto& figure : figures) {
    auto curves = nlohmann::json::array();
    std::ranges::transform(figure.curves, std::back_inserter(curves), curve_json);
    report["figures"].push_back({{"title", figure.title},
                                 {"x_label", figure.x_label},
                                 {"y_label", figure.y_label},
                                 {"curves", curves},
                                 {"marks", figure.marks},
                                 {"dates", figure.has_dates},
                                 {"logarithmic", figure.logarithmic},
                                 {"field",
                                  {{"x", figure.field.x},
                                   {"y", figure.field.y},
                                   {"values", figure.field.values},
                                   {"signed", figure.field.is_signed},
                                   {"range", figure.field.range}}}});
  }
  // Without '<', no name can end the script that holds the data.
  std::string data;
  for (const char letter : report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {
    letter == '<' ? data += "\\u003c" : data += letter;
  }
  std::string page(&odeon_report_page[0]);
  for (const auto& [mark, text] : {std::pair<std::string_view, std::string_view>{"@REPORT@", data},
                                   {"@PLOTLY@", &odeon_plotly_script[0]}}) {
    page.replace(page.find(mark), mark.size(), text);
  }
  return page;
}

}  // namespace odeon
