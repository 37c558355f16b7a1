// The command line of `tensel`.

#include <CLI/CLI.hpp>
#include <chrono>
#include <cmath>
#include <sstream>
#include <thread>

#include "cli/commands/commands.h"
#include "cli/common/console.h"
#include "cli/common/failure.h"
#include "cli/common/launch.h"
#include "tensel/runtime.h"

namespace tensel::cli {
namespace {

CLI::Validator number_that(const std::string& rule, bool (*holds)(double)) {
  return {[=](const std::string& text) {
            char* end = nullptr;
            const double value = std::strtod(text.c_str(), &end);
            const bool is_good = !text.empty() && *end == 0 && std::isfinite(value) && holds(value);
            return is_good ? "" : fmt::format("must be {}, got '{}'", rule, text);
          },
          ""};
}

const CLI::Validator kPositive = number_that("above 0", [](double x) { return x > 0; });
const CLI::Validator kNotNegative = number_that("0 or more", [](double x) { return x >= 0; });
const CLI::Validator kShare =
    number_that("at least 0 and below 1", [](double x) { return x >= 0 && x < 1; });

void add_common(CLI::App& command, CommonOptions& options) {
  command.add_flag("--json", options.json, "Print the result as JSON");
  command.add_flag("-q,--quiet", options.quiet, "Print no progress");
  command.add_option("--threads", options.threads, "Threads to use (default: all CPUs)")
      ->type_name("N")
      ->check(number_that("from 1 to 1024", [](double x) { return x >= 1 && x <= 1024; }));
}

void add_table(CLI::App& command, TableOptions& options) {
  const auto set_decimal = [&options](const std::string& mark) { options.decimal = mark[0]; };
  command
      .add_option_function<std::string>("--decimal", set_decimal,
                                        "The decimal mark, where the table leaves it in doubt")
      ->check(CLI::IsMember({".", ","}).description(""))
      ->type_name(".|,")
      ->group("Data");
  command.add_option("--encoding", options.encoding, "The table's encoding (default: UTF-8)")
      ->type_name("NAME")
      ->group("Data");
}

void add_call(CLI::App& command, CallOptions& options, bool makes_up_inputs) {
  command.add_option("model", options.model, "An ONNX file")->type_name("")->required();
  command.add_option("-i,--input", options.inputs, "An input, from a .npy or IDX file")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);
  if (!makes_up_inputs) return;
  command.add_option("--shape", options.shapes, "An input's shape (default: open sizes are 1)")
      ->type_name("NAME=2x3")
      ->allow_extra_args(false);
}

CLI::App* add_train(CLI::App& app, TrainOptions& options) {
  CLI::App* command = app.add_subcommand("train", "Train a model on a table or on arrays");
  command->footer(R"(Settings that are left out are chosen for the data; --json shows them.
Ctrl-C saves OUT.checkpoint, and the same command with --resume goes on from it.

Examples:
  tensel train houses.csv --target price --out houses.onnx --report houses.html
  tensel train images.npy --target labels.npy --model cnn
  tensel train new.csv --target price --model houses.onnx --out tuned.onnx
  mpirun -n 4 tensel train big.csv --target label)");
  const auto add = [&](const char* group, const char* name, auto& value, const char* type,
                       const char* help) {
    return command->add_option(name, value, help)
        ->type_name(type)
        ->group(group)
        ->allow_extra_args(false);
  };
  DataOptions& data = options.data;
  add("Data", "data", data.path, "", "A CSV table ('-' for standard input), or a .npy or IDX array")
      ->required();
  add("Data", "-t,--target", data.target, "NAME",
      "The column to predict, or an array's file of targets")
      ->required();
  const auto set_task = [&data](const std::string& task) {
    data.task = task == "regression" ? Task::Regression : Task::Classification;
  };
  command
      ->add_option_function<std::string>("--task", set_task,
                                         "classification or regression (default: by the target)")
      ->check(CLI::IsMember({"classification", "regression"}).description(""))
      ->type_name("TASK")
      ->group("Data");
  add("Data", "--ignore", data.ignored, "NAME", "A column to leave out");
  add("Data", "--categorical", data.categorical, "NAME",
      "A column whose cells are categories, as written");
  add_table(*command, data.table);
  add("Data", "--validation", options.validation, "SHARE", "The part to hold out (default: 0.1)")
      ->check(kShare);

  add("Model", "-m,--model", options.model, "MODEL",
      "mlp (default), cnn, or an ONNX file to fine-tune");
  add("Model", "--hidden", options.hidden, "N,N", "The widths of the dense layers")
      ->delimiter(',')
      ->check(kPositive);
  add("Model", "--dropout", options.dropout, "SHARE", "Dropout after each of them")->check(kShare);

  add("Training", "--epochs", options.epochs, "N", "The most passes over the data")
      ->check(kPositive);
  add("Training", "--patience", options.patience, "N", "Stop after so many epochs with no gain")
      ->check(kPositive);
  add("Training", "--batch-size", options.batch_size, "N", "Rows in a step, over all ranks")
      ->check(kPositive);
  add("Training", "--lr", options.lr, "RATE", "AdamW's first learning rate")->check(kPositive);
  add("Training", "--weight-decay", options.weight_decay, "X", "AdamW's weight decay")
      ->check(kNotNegative);
  add("Training", "--label-smoothing", options.label_smoothing, "SHARE",
      "Probability spread over all classes")
      ->check(kShare);
  add("Training", "--seed", options.seed, "N", "Decides all that is random (default: 0)")
      ->check(kNotNegative);

  add("Output", "-o,--out", options.out, "FILE", "The model to write (default: model.onnx)")
      ->each([&options](const std::string&) { options.is_out_given = true; });
  add("Output", "--report", options.report, "FILE", "Also write a report in HTML");
  add("Output", "--checkpoint-every", options.checkpoint_seconds, "SECONDS",
      "Time between checkpoints (default: 60)")
      ->check(kNotNegative);
  CLI::Option* resume =
      command->add_flag("--resume", options.resume, "Go on from OUT.checkpoint")->group("Output");
  command->add_flag("--restart", options.restart, "Discard OUT.checkpoint")
      ->group("Output")
      ->excludes(resume);
  return command;
}

CLI::App* add_predict(CLI::App& app, PredictOptions& options) {
  CLI::App* command = app.add_subcommand("predict", "Predict for each row, as CSV");
  command->footer(R"(Columns are matched by name, and others are ignored.

Examples:
  tensel predict houses.onnx new.csv > prices.csv
  tensel predict digits.onnx images.npy --json)");
  command->add_option("model", options.model, "A model from `tensel train`")
      ->type_name("")
      ->required();
  command
      ->add_option("data", options.data,
                   "A CSV table ('-' for standard input), or a .npy or IDX array")
      ->type_name("")
      ->required();
  command->add_option("-o,--out", options.out, "A file in place of standard output")
      ->type_name("FILE");
  add_table(*command, options.table);
  return command;
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* command = app.add_subcommand("run", "Run any ONNX model on arrays");
  command->footer(R"(Example:
  tensel run model.onnx --input x=x.npy --input mask=mask.npy --out results)");
  add_call(*command, options.call, false);
  command->add_option("-o,--out", options.out, "A folder for the outputs, as .npy files")
      ->type_name("DIR")
      ->required();
  return command;
}

CLI::App* add_inspect(CLI::App& app, InspectOptions& options) {
  CLI::App* command = app.add_subcommand("inspect", "Describe or draw an ONNX model");
  command->footer(R"(Examples:
  tensel inspect model.onnx --shape input=8x3x224x224
  tensel inspect model.onnx --dot --fused | dot -Tsvg > plan.svg)");
  add_call(*command, options.call, true);
  CLI::Option* dot = command->add_flag("--dot", options.dot, "Print the graph for Graphviz");
  command->add_flag("--fused", options.fused, "Draw the kernels after fusion")->needs(dot);
  return command;
}

CLI::App* add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App* command = app.add_subcommand("bench", "Time an ONNX model and its kernels");
  command->footer(R"(Inputs that are not given are made up.

Example:
  tensel bench model.onnx --shape input=8x3x224x224 --threads 1)");
  add_call(*command, options.call, true);
  command->add_option("--seconds", options.seconds, "How long to measure (default: 1)")
      ->type_name("X")
      ->check(kNotNegative);
  return command;
}

void set_layout(auto& formatter) {
  formatter.column_width(32);
  // Newer releases of CLI11 would reflow the examples as prose.
  if constexpr (requires { formatter.enable_footer_formatting(false); })
    formatter.enable_footer_formatting(false);
}

void run_command(int argc, char** argv, const Launch& launch) {
  CLI::App app("Trains, runs and examines neural networks.", "tensel");
  app.set_version_flag("-V,--version", fmt::format("tensel {}", version()));
  app.require_subcommand(0, 1);
  set_layout(*app.get_formatter());
  CommonOptions common;
  TrainOptions train_options;
  PredictOptions predict_options;
  RunOptions run_options;
  InspectOptions inspect_options;
  BenchOptions bench_options;
  const std::pair<CLI::App*, std::function<void()>> commands[] = {
      {add_train(app, train_options), [&] { train(train_options, common); }},
      {add_predict(app, predict_options), [&] { predict(predict_options, common); }},
      {add_run(app, run_options), [&] { run(run_options, common); }},
      {add_inspect(app, inspect_options), [&] { inspect(inspect_options, common); }},
      {add_bench(app, bench_options), [&] { bench(bench_options, common); }}};
  for (const auto& [command, action] : commands) add_common(*command, common);
  app.footer(R"(Examples:
  tensel train flowers.csv --target species --out flowers.onnx
  tensel predict flowers.onnx new.csv
  tensel train --help

Exit codes: 0 done, 1 bad file or data, 2 bad command line, 3 loss not finite, 130 interrupted.)");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return print_result(text.str() + (text.view().ends_with('\n') ? "" : "\n"));
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    fail<kBadUsage>("{}\nSee `tensel {}--help`.", error.what(),
                    chosen.empty() ? "" : chosen[0]->get_name() + ' ');
  }
  set_quiet(launch.rank != 0 ? Quiet::Warnings : (common.quiet ? Quiet::Progress : Quiet::No));
  if (common.threads) set_num_threads(*common.threads);
  for (const auto& [command, action] : commands) {
    if (!command->parsed()) continue;
    if (launch.size > 1 && command->get_name() != "train")
      fail<kBadUsage>("only `tensel train` can use several ranks; run this without mpirun");
    return action();
  }
  fail<kBadUsage>("a command is needed\n\n{}", app.help());
}

int report_failure(const Launch& launch, int exit_code, std::string_view message) {
  if (launch.rank == 0) {
    print_error(message);
    return exit_code;
  }
  // If rank 0 fails too, it gives the message and the launcher ends the others before they do.
  std::this_thread::sleep_for(std::chrono::seconds(5));
  print_error(fmt::format("rank {}: {}", launch.rank, message));
  return exit_code;
}

}  // namespace
}  // namespace tensel::cli

int main(int argc, char** argv) {
  using namespace tensel::cli;
  const Launch launch = find_launch();
  try {
    run_command(argc, argv, launch);
    return 0;
  } catch (const Failure& failure) {
    return report_failure(launch, failure.exit_code, failure.what());
  } catch (const std::bad_alloc&) {
    return report_failure(launch, kBadInput, "out of memory");
  } catch (const std::exception& error) {
    return report_failure(launch, kBadInput, error.what());
  }
}
