#include <zlib.h>

#include <filesystem>

#include "cli/commands/commands.h"
#include "cli/common/failure.h"
#include "cli/common/paths.h"
#include "cli/common/stopwatch.h"
#include "cli/common/text.h"
#include "cli/data/arrays.h"
#include "cli/train/fine_tuning.h"
#include "cli/train/report.h"
#include "cli/train/trainer.h"
#include "tensel/formats/bytes.h"
#include "tensel/ops.h"
#include "tensel/runtime.h"

namespace tensel::cli {
namespace {

void require_outputs(const TrainOptions& options, const std::string& checkpoint) {
  const DataOptions& data = options.data;
  const std::string targets = is_array_file(data.path) ? data.target : "";
  const std::string base = is_fine_tuning(options.model) ? options.model : "";
  // Tuning in place must be asked for.
  require_output(options.out, {data.path, targets, options.is_out_given ? "" : base});
  require_output(checkpoint, {data.path, targets});
  if (!options.report.empty()) {
    require_output(options.report, {data.path, targets, options.out, checkpoint, base});
  }
  const bool has_checkpoint = std::filesystem::exists(checkpoint);
  if (options.resume && !has_checkpoint) fail("there is no checkpoint {} to resume", checkpoint);
  if (has_checkpoint && !options.resume && !options.restart) {
    fail<kBadUsage>(
        "{} holds an unfinished run; give --resume to go on with it, or --restart to "
        "discard it",
        checkpoint);
  }
}

uint32_t checksum(const Dataset& dataset) {
  uLong sum = 0;
  for (const Tensor& values : {dataset.inputs.contiguous(), dataset.targets}) {
    sum = crc32_z(sum, static_cast<const Bytef*>(values.const_data_ptr()),
                  values.numel() * element_size(values.dtype()));
  }
  return static_cast<uint32_t>(sum);
}

/// All but the settings that say when to stop, which a resumed run may change.
Json identify(const Settings& settings, const Dataset& dataset, const Split& split) {
  Json run = describe(settings);
  run.erase("epochs");
  run.erase("patience");
  run["data's checksum"] = checksum(dataset);
  run["number of validation rows"] = split.validation.numel();
  return run;
}

void require_fit_for_ranks(const Ranks& ranks, const Dataset& dataset, const Settings& settings) {
  if (settings.batch_size < ranks.size) {
    fail<kBadUsage>("a batch of {} cannot be shared among {} ranks; give a larger --batch-size",
                    counted(settings.batch_size, "row"), ranks.size);
  }
  const double own = checksum(dataset);
  if (ranks.sum({own})[0] != own * ranks.size)
    fail("the ranks read different data; every host needs the same file");
}

void introduce(const Dataset& dataset, const TrainOptions& options, double seconds) {
  const Schema& schema = dataset.schema;
  std::vector<std::string> categorical;
  for (const Column& column : schema.columns) {
    if (!column.categories.empty()) categorical.push_back(column.name);
  }
  const Tensor& inputs = dataset.inputs;
  note("Read {} of {} in {}.{}", counted(dataset.rows(), "row"),
       schema.columns.empty() ? "shape " + to_string(inputs.shape().slice(1, inputs.dim()))
                              : counted(inputs.size(1), "column"),
       duration_text(seconds),
       categorical.empty() ? "" : " Categories: " + quote_all(categorical) + ".");
  note("Task: {} of {}{}{}.", schema.task_name(), quote(schema.target),
       schema.classifies() ? " into " + quote_all(schema.labels) : "",
       options.data.task || is_fine_tuning(options.model) ? "" : " (--task overrides this)");
}

}  // namespace

void train(const TrainOptions& options, const CommonOptions& common) {
  const Launch launch = find_launch();
  const Ranks ranks = launch.size > 1 ? join_ranks(launch) : Ranks();
  if (common.threads) set_num_threads(*common.threads);
  const Device device;
  const std::string checkpoint = options.out + ".checkpoint";
  if (ranks.rank == 0) require_outputs(options, checkpoint);
  if (ranks.size > 1 && options.data.path == "-")
    fail<kBadUsage>("several ranks cannot share standard input; name a file");

  const Stopwatch stopwatch;
  manual_seed(options.seed);
  std::optional<Network> network;
  Dataset dataset;
  if (is_fine_tuning(options.model)) {
    std::tie(network, dataset) = load_for_tuning(options.model, options.data);
  } else {
    dataset = load_dataset(options.data);
  }
  introduce(dataset, options, stopwatch.seconds());
  const Split split = split_rows(dataset, choose_validation(options, dataset.rows()), options.seed);
  const Settings settings = choose_settings(options, dataset, split.training.numel());
  if (ranks.size > 1) require_fit_for_ranks(ranks, dataset, settings);
  if (!network) network = make_network(dataset, split.training, settings);

  int64_t parameters = 0;
  for (const Tensor& parameter : network->trainable()) parameters += parameter.numel();
  note("Training {} with {} on {}, with {} held out, using {}{}.", settings.model,
       counted(parameters, "parameter"), counted(split.training.numel(), "row"),
       grouped(split.validation.numel()),
       ranks.size > 1 ? counted(ranks.size, "rank") + " of " : "",
       device == Device() ? counted(get_num_threads(), "thread") : std::string(device.name()));
  Trainer trainer(*network, dataset, split, settings, ranks, device);
  const Checkpoints checkpoints(checkpoint, [&] { return identify(settings, dataset, split); });
  const History history = trainer.run(checkpoints, options.resume, options.checkpoint_seconds);
  if (ranks.rank != 0) return;

  if (history.best_epoch == 0)
    warn("no epoch beat the weights before training, so those are kept; try a lower --lr");
  const Outcome outcome{options,
                        settings,
                        dataset.schema,
                        history,
                        split.training.numel(),
                        split.validation.numel(),
                        parameters,
                        ranks.size,
                        stopwatch.seconds()};
  const Tensor& judged = trainer.judged_rows();
  const Tensor outputs = options.report.empty() ? Tensor() : trainer.predict(judged);
  network->module.to(Device());
  network->save(options.out);
  std::filesystem::remove(checkpoint);
  if (outputs.defined())
    save_bytes(html_report(outcome, outputs, index_select(dataset.targets, 0, judged)),
               options.report);
  common.json ? print_json(summary_json(outcome)) : print_result(summary_text(outcome));
}

}  // namespace tensel::cli
