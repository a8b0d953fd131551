#include "demos/support/loss_chart.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "nn/io/file/atomic_file.h"

namespace tandem::demos {
namespace {

constexpr size_t kMaxPoints = 400;
constexpr double kLeft = 70, kRight = 690, kTop = 40, kBottom = 350;
constexpr const char* kColors[] = {"#0072b2", "#d55e00", "#009e73"};

struct Point {
  double step, value;
};

std::vector<Point> points_of(const std::vector<double>& values) {
  const size_t span = values.size() / (kMaxPoints + 1) + 1;
  std::vector<Point> points;
  for (size_t first = 0; first < values.size(); first += span) {
    const size_t end = std::min(first + span, values.size());
    const double mean =
        std::accumulate(values.begin() + first, values.begin() + end, 0.0) /
        (end - first);
    if (std::abs(mean) < 1e100) {
      points.push_back({(first + end + 1) / 2.0, mean});
    }
  }
  return points;
}

// From one round number to another, in about five steps.
struct Axis {
  Axis(double least, double most, double min_tick) {
    const double rough = std::max((most - least) / 5, min_tick);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    tick = power * (rough <= power       ? 1
                    : rough <= 2 * power ? 2
                    : rough <= 5 * power ? 5
                                         : 10);
    low = std::floor(least / tick) * tick;
    ticks = std::max(static_cast<int>(std::ceil((most - low) / tick)), 1);
  }

  double fraction(double value) const { return (value - low) / (ticks * tick); }

  double low, tick;
  int ticks;
};

}  // namespace

std::string loss_chart(const std::vector<Curve>& curves, int64_t stride) {
  double least = 0, most = 0, steps = 0;
  for (const Curve& curve : curves) {
    steps = std::max<double>(steps, curve.values.size() * stride);
    for (const Point& point : points_of(curve.values)) {
      least = std::min(least, point.value);
      most = std::max(most, point.value);
    }
  }
  const Axis across(0, steps, 1);
  const Axis up(least, most, 1e-9);
  const auto x = [&](double step) {
    return std::lerp(kLeft, kRight, across.fraction(step));
  };
  const auto y = [&](double value) {
    return std::lerp(kBottom, kTop, up.fraction(value));
  };

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='400' "
      "font-family='sans-serif' font-size='13'>\n"
      "<rect width='720' height='400' fill='white'/>\n"
      "<text x='380' y='392' text-anchor='middle'>step</text>\n";
  for (int i = 0; i <= up.ticks; ++i) {
    const double value = up.low + i * up.tick;
    absl::StrAppendFormat(&svg,
                          "<path d='M%g %.1fH%g' stroke='#ddd'/>"
                          "<text x='%g' y='%.1f' text-anchor='end'>%g</text>\n",
                          kLeft, y(value), kRight, kLeft - 8, y(value) + 4,
                          value);
  }
  for (int i = 0; i <= across.ticks; ++i) {
    absl::StrAppendFormat(
        &svg, "<text x='%.1f' y='%g' text-anchor='middle'>%.0f</text>\n",
        x(i * across.tick), kBottom + 20, i * across.tick);
  }
  for (size_t i = 0; i < curves.size(); ++i) {
    const char* color = kColors[i % std::size(kColors)];
    absl::StrAppendFormat(
        &svg,
        "<text x='%g' y='24' fill='%s'>%s</text>\n"
        "<polyline fill='none' stroke='%s' stroke-width='1.5' points='",
        kLeft + 140.0 * i, color,
        absl::StrReplaceAll(curves[i].name, {{"&", "&amp;"}, {"<", "&lt;"}}),
        color);
    for (const auto& [step, value] : points_of(curves[i].values)) {
      absl::StrAppendFormat(&svg, "%.1f,%.1f ", x(step * stride), y(value));
    }
    svg += "'/>\n";
  }
  return svg + "</svg>\n";
}

void save_loss_chart(const std::vector<Curve>& curves, const std::string& path,
                     int64_t stride) {
  internal::write_file("save_loss_chart", path, loss_chart(curves, stride));
}

}  // namespace tandem::demos
