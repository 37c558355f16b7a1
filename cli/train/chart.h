#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensel::cli {

struct Point {
  double x;
  double y;
};

/// A plot in SVG. Its colours come from the page, by each series' class.
struct Chart {
  struct Series {
    std::string_view css_class;
    std::vector<Point> points;
    bool is_line = true;
  };

  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  bool has_whole_x = false;
  /// Then each y is the logarithm, to base 10, of the value that the axis shows.
  bool has_log_y = false;

  std::string to_svg() const;
};

}  // namespace tensel::cli
