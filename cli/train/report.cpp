#include "cli/train/report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "cli/common/text.h"
#include "cli/train/chart.h"
#include "tensel/runtime.h"

namespace tensel::cli {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --training: #2f6fde; --validation: #d9660b; --rule: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem;
       overflow-wrap: break-word; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.15rem; margin: 2rem 0 .4rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .8rem .2rem 0; text-align: left; vertical-align: top;
         border-bottom: 1px solid var(--rule); }
.matrix { overflow-x: auto; }
.matrix th, .matrix td { padding: .25rem .55rem; text-align: center; border: 1px solid var(--rule); }
.matrix .none { color: #888; }
svg text { font-size: 13px; fill: currentColor; text-anchor: middle; }
svg .left { text-anchor: end; dominant-baseline: middle; }
path { fill: none; stroke: currentColor; stroke-linecap: round; stroke-linejoin: round; }
.grid { stroke: var(--rule); } .line { stroke-width: 2; } .dots { stroke-width: 9; }
.training { color: var(--training); } .validation { color: var(--validation); }
.residuals { color: var(--training); stroke-width: 5; opacity: .6; } .zero { stroke-width: 1; }
)";

std::string score_text(const Outcome& outcome) {
  const Score& best = outcome.history.best;
  const int64_t rows =
      outcome.validation_rows > 0 ? outcome.validation_rows : outcome.training_rows;
  return fmt::format(
      "{} on {} {}",
      outcome.schema.classifies() ? fmt::format("accuracy {:.1f}%", 100 * best.metric)
                                  : fmt::format("RMSE {:.4g}", best.metric),
      grouped(rows), outcome.judged_on() + std::string(rows == 1 ? " row" : " rows"));
}

std::string loss_section(const Outcome& outcome) {
  const History& history = outcome.history;
  const char* entropy = outcome.settings.label_smoothing > 0 ? "cross-entropy, with smoothed labels"
                                                             : "cross-entropy";
  Chart chart{.x_label = "epoch",
              .y_label = outcome.schema.classifies() ? entropy : "squared error / variance",
              .series = {{"training", {}},
                         {"validation", {}},
                         {"kept", {{static_cast<double>(history.best_epoch), history.best.loss}}}},
              .has_whole_x = true};
  for (double number = 1; const Epoch& epoch : history.epochs) {
    chart.series[0].points.push_back({number, epoch.training_loss});
    chart.series[1].points.push_back({number++, epoch.validation.loss});
  }
  // On a plain scale, the first epochs would flatten all that follows.
  const double least = std::ranges::min(chart.series[0].points, {}, &Point::y).y;
  chart.has_log_y = least > 0 && history.best.loss > 0 && chart.series[0].points[0].y > 20 * least;
  for (Chart::Series& series : chart.series) {
    for (Point& point : series.points) point.y = chart.has_log_y ? std::log10(point.y) : point.y;
  }
  return fmt::format(
      "<h2>Loss</h2>\n<p><b class=training>While training</b>, and <b class=validation>on the {} "
      "rows</b> after each epoch. The dot marks the weights that were kept.</p>\n{}",
      outcome.judged_on(), chart.to_svg());
}

std::string confusion_section(const Outcome& outcome, const Tensor& outputs,
                              const Tensor& targets) {
  constexpr size_t kMostClasses = 30;
  const std::vector<std::string>& labels = outcome.schema.labels;
  const std::vector<int64_t> predicted = outputs.argmax(1).to_vector<int64_t>();
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  std::vector<int64_t> totals(labels.size());
  for (size_t row = 0; const int64_t actual : targets.to_vector<int64_t>()) {
    ++counts[{actual, predicted[row++]}];
    ++totals[actual];
  }
  std::vector<int64_t> shown(labels.size());
  std::ranges::iota(shown, 0);
  std::ranges::stable_sort(shown, {}, [&](int64_t label) { return -totals[label]; });
  shown.resize(std::min(shown.size(), kMostClasses));
  std::ranges::sort(shown);

  std::string html = fmt::format(
      "<h2>Confusion matrix</h2>\n<p>The {} rows, with the true class down the side and the "
      "predicted one across.{}</p>\n<div class=matrix><table>\n<tr><td></td>",
      outcome.judged_on(),
      shown.size() < labels.size()
          ? fmt::format(" These are the {} commonest classes.", shown.size())
          : "");
  for (const int64_t label : shown) html += "<th>" + html_text(labels[label]) + "</th>";
  for (const int64_t actual : shown) {
    html += "</tr>\n<tr><th>" + html_text(labels[actual]) + "</th>";
    for (const int64_t guess : shown) {
      const int64_t count = counts[{actual, guess}];
      const double share = static_cast<double>(count) / static_cast<double>(totals[actual]);
      html += count == 0
                  ? "<td class=none>0</td>"
                  : fmt::format(R"html(<td style="background: rgb({} / {:.2f})">{}</td>)html",
                                actual == guess ? "47 111 222" : "217 102 11", 0.1 + 0.45 * share,
                                count);
    }
  }
  return html + "</tr>\n</table></div>\n";
}

std::string residual_section(const Outcome& outcome, const Tensor& outputs, const Tensor& targets) {
  constexpr int64_t kMostPoints = 2000;
  const int64_t stride = (targets.numel() - 1) / kMostPoints + 1;
  const std::vector<double> predicted = outputs.slice(0, 0, {}, stride).to_vector<double>();
  const std::vector<double> actual = targets.slice(0, 0, {}, stride).to_vector<double>();
  const auto [low, high] = std::ranges::minmax(predicted);
  Chart chart{.x_label = "predicted " + outcome.schema.target,
              .y_label = "true minus predicted",
              .series = {{"residuals", {}, false}, {"zero", {{low, 0}, {high, 0}}}}};
  for (size_t row = 0; row < actual.size(); ++row)
    chart.series[0].points.push_back({predicted[row], actual[row] - predicted[row]});
  return fmt::format("<h2>Residuals</h2>\n<p>{} of the {} rows.</p>\n{}",
                     stride == 1 ? "All" : grouped(std::ssize(actual)), outcome.judged_on(),
                     chart.to_svg());
}

std::string table_row(std::string_view name, std::string_view value) {
  return fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", html_text(name), html_text(value));
}

std::string details_section(const Outcome& outcome) {
  std::string html = "<h2>Run</h2>\n<table>\n" + table_row("data", outcome.options.data.path) +
                     table_row("training rows", grouped(outcome.training_rows)) +
                     table_row("parameters", grouped(outcome.parameters)) +
                     table_row("time", duration_text(outcome.seconds));
  const Json settings = describe(outcome.settings);
  for (const auto& [name, value] : settings.items())
    html += table_row(name, value.is_string() ? value.get<std::string>() : json_text(value));
  html += table_row("Tensel", version()) + "</table>\n";
  if (outcome.schema.columns.empty()) return html;
  html += "<h2>Columns</h2>\n<table>\n";
  for (const auto& [name, categories] : outcome.schema.columns)
    html += table_row(name, categories.empty() ? "number" : quote_all(categories));
  return html + "</table>\n";
}

}  // namespace

std::string summary_text(const Outcome& outcome) {
  return fmt::format("{}: {}, {} (epoch {} of {}, {})\n", printable(outcome.options.out),
                     outcome.schema.task_name(), score_text(outcome), outcome.history.best_epoch,
                     outcome.history.epochs_done(), duration_text(outcome.seconds));
}

Json summary_json(const Outcome& outcome) {
  const char* metric = outcome.schema.classifies() ? "accuracy" : "rmse";
  Json epochs = Json::array();
  for (const auto& [training_loss, validation, lr] : outcome.history.epochs) {
    epochs.push_back({{"training_loss", training_loss},
                      {"loss", validation.loss},
                      {metric, validation.metric},
                      {"lr", lr}});
  }
  return {{"model", outcome.options.out},
          {"task", outcome.schema.task_name()},
          {"target", outcome.schema.target},
          {"labels", outcome.schema.labels},
          {"training_rows", outcome.training_rows},
          {"validation_rows", outcome.validation_rows},
          {"loss", outcome.history.best.loss},
          {metric, outcome.history.best.metric},
          {"best_epoch", outcome.history.best_epoch},
          {"parameters", outcome.parameters},
          {"ranks", outcome.ranks},
          {"threads", get_num_threads()},
          {"seconds", outcome.seconds},
          {"settings", describe(outcome.settings)},
          {"epochs", epochs}};
}

std::string html_report(const Outcome& outcome, const Tensor& outputs, const Tensor& targets) {
  const Schema& schema = outcome.schema;
  return fmt::format(
      "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}</title>\n<style>{1}</style>\n<h1>{0}</h1>\n"
      "<p>A {2} of <b>{3}</b>, with <b>{4}</b>. The weights are from epoch {5} of {6}.</p>\n"
      "{7}{8}{9}</html>\n",
      html_text(outcome.options.out), kStyle, schema.task_name(), html_text(schema.target),
      score_text(outcome), outcome.history.best_epoch, outcome.history.epochs_done(),
      loss_section(outcome),
      (schema.classifies() ? confusion_section : residual_section)(outcome, outputs, targets),
      details_section(outcome));
}

}  // namespace tensel::cli
