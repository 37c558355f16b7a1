#include "cli/train/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/common/text.h"

namespace tensel::cli {
namespace {

constexpr double kChartWidth = 720;
constexpr double kChartHeight = 340;
constexpr double kPlotLeft = 76;
constexpr double kPlotRight = kChartWidth - 28;
constexpr double kPlotTop = 12;
constexpr double kPlotBottom = kChartHeight - 48;

/// Round values that span the data, and where each value is drawn.
struct Axis {
  double first_pixel;
  double last_pixel;
  std::vector<double> ticks = {};

  void fit(const Chart& chart, double Point::* coordinate, double least_step) {
    double low = INFINITY;
    double high = -INFINITY;
    for (const Chart::Series& series : chart.series) {
      for (const Point& point : series.points) {
        low = std::min(low, point.*coordinate);
        high = std::max(high, point.*coordinate);
      }
    }
    const double rough = std::max({(high - low) / 7, std::abs(high) * 1e-5, least_step});
    const double power = std::pow(10, std::floor(std::log10(rough)));
    double step = power;
    for (const double factor : {2, 5, 10}) step = step < rough ? factor * power : step;
    for (double i = std::floor(low / step); ticks.size() < 2 || ticks.back() < high; ++i)
      ticks.push_back(i * step + 0.0);
  }

  double pixel(double value) const {
    return std::lerp(first_pixel, last_pixel, (value - ticks[0]) / (ticks.back() - ticks[0]));
  }
};

}  // namespace

std::string Chart::to_svg() const {
  constexpr double kTiny = 1e-30;
  Axis x{kPlotLeft, kPlotRight};
  Axis y{kPlotBottom, kPlotTop};
  x.fit(*this, &Point::x, has_whole_x ? 1 : kTiny);
  y.fit(*this, &Point::y, has_log_y ? 1 : kTiny);
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} by {}">)",
                                kChartWidth, kChartHeight, html_text(y_label), html_text(x_label));
  for (const double tick : x.ticks) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}">{4:.7g}</text>)",
        x.pixel(tick), kPlotTop, kPlotBottom, kPlotBottom + 18, tick);
  }
  for (const double tick : y.ticks) {
    svg += fmt::format(R"(<path class="grid" d="M{0} {1:.1f}H{2}"/>)"
                       R"(<text class="left" x="{3}" y="{1:.1f}">{4:.7g}</text>)",
                       kPlotLeft, y.pixel(tick), kPlotRight, kPlotLeft - 8,
                       has_log_y ? std::pow(10, tick) : tick);
  }
  svg += fmt::format(R"(<text x="{}" y="{}">{}</text>)", (kPlotLeft + kPlotRight) / 2,
                     kChartHeight - 6, html_text(x_label));
  svg += fmt::format(R"svg(<text transform="translate(12 {}) rotate(-90)">{}</text>)svg",
                     (kPlotTop + kPlotBottom) / 2, html_text(y_label));
  for (const auto& [css_class, points, is_line] : series) {
    const bool has_dots = !is_line || points.size() == 1;
    svg += fmt::format("\n<path class=\"{} {}\" d=\"", has_dots ? "dots" : "line", css_class);
    for (const Point& point : points) {
      svg += fmt::format("{}{:.1f} {:.1f}{}", has_dots || &point == points.data() ? "M" : "L",
                         x.pixel(point.x), y.pixel(point.y), has_dots ? "h0" : "");
    }
    svg += "\"/>";
  }
  return svg + "</svg>\n";
}

}  // namespace tensel::cli
