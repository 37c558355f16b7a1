#include "cli/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "cli/common/failure.h"
#include "cli/train/encoder.h"
#include "cli/train/progress.h"
#include "tensel/autodiff.h"
#include "tensel/compile.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

/// The handler stays in place, since `timeout` and some launchers send a signal twice.
void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { stop_signal = signal; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

std::vector<Tensor> trainable_on(const Network& network, Device device) {
  network.module.to(device);
  return network.trainable();
}

}  // namespace

Trainer::Snapshot::Snapshot(const nn::Module& module) {
  for (const auto& [name, tensor] : module.state_dict()) tensors.insert(name, tensor.clone());
}

Trainer::Trainer(const Network& network, const Dataset& dataset, const Split& split,
                 const Settings& settings, const Ranks& ranks, Device device)
    : network_(network),
      dataset_(dataset),
      split_(split),
      settings_(settings),
      ranks_(ranks),
      device_(device),
      optimizer_(trainable_on(network, device),
                 {.lr = settings.lr, .weight_decay = settings.weight_decay}),
      average_(network.module),
      best_(network.module) {
  if (!dataset.schema.classifies()) {
    const auto scale = measure(dataset.targets, split.training, 1).inverse_deviation.item<double>();
    error_scale_ = scale > 0 ? scale : 1;
  }
  step_ = compile(
      [this, backward = ranks.backward_for(network.module)](const Tensor& x, const Tensor& y) {
        optimizer_.zero_grad();
        Tensor loss = backward(loss_of(network_.forward(x), y), x.size(0));
        optimizer_.step();
        return loss;
      });
  infer_ = compile(network.forward);
}

Tensor Trainer::loss_of(const Tensor& outputs, const Tensor& targets) const {
  if (dataset_.schema.classifies())
    return cross_entropy(outputs, targets, {.label_smoothing = settings_.label_smoothing});
  return square((outputs.squeeze(1) - targets) * error_scale_).mean();
}

const Tensor& Trainer::judged_rows() const {
  return split_.validation.numel() > 0 ? split_.validation : split_.training;
}

Tensor Trainer::predict(const Tensor& rows) const {
  const NoGrad no_grad;
  network_.module.eval();
  // Images and models from elsewhere may need much memory for each row.
  const int64_t batch = settings_.model == "mlp" ? 1024 : settings_.batch_size;
  std::vector<Tensor> outputs;
  for (const Tensor& some : split(rows, batch))
    outputs.push_back(infer_(index_select(dataset_.inputs, 0, some).to(device_)).to(Device()));
  network_.module.train();
  return cat(outputs);
}

Score Trainer::evaluate() const {
  const Tensor rows = ranks_.shard(judged_rows());
  const auto count = static_cast<double>(judged_rows().numel());
  std::vector<double> sums{0, 0};
  if (rows.numel() > 0) {
    const Tensor outputs = predict(rows);
    const Tensor targets = index_select(dataset_.targets, 0, rows);
    sums[0] = loss_of(outputs, targets).item<double>() * static_cast<double>(rows.numel());
    if (dataset_.schema.classifies()) sums[1] = (outputs.argmax(1) == targets).sum().item<double>();
  }
  sums = ranks_.sum(sums);
  const double loss = sums[0] / count;
  require_finite(loss);
  return {loss, dataset_.schema.classifies() ? sums[1] / count : std::sqrt(loss) / error_scale_};
}

int64_t Trainer::steps_per_epoch() const {
  return (split_.training.numel() - 1) / settings_.batch_size + 1;
}

double Trainer::take_step(const std::vector<int64_t>& order) const {
  // Each rank drops out its own units, and finds them again from rank 0's checkpoint.
  constexpr uint64_t kOddStride = 0x9e3779b97f4a7c15;
  const int64_t step = history_.epochs_done() * steps_per_epoch() + history_.steps;
  manual_seed(settings_.seed + kOddStride * (step * ranks_.size + ranks_.rank + 1));
  // The last batch is filled from the first, so that every step has one plan and one weight.
  std::vector<int64_t> batch(settings_.batch_size);
  for (size_t i = 0; i < batch.size(); ++i)
    batch[i] = order[(history_.steps * batch.size() + i) % order.size()];
  const Tensor rows = ranks_.shard(tensor(batch));
  return step_(index_select(dataset_.inputs, 0, rows).to(device_),
               index_select(dataset_.targets, 0, rows).to(device_))
      .item<double>();
}

void Trainer::update_average() const {
  constexpr double kAveragedSteps = 30;
  const double share = std::clamp(static_cast<double>(history_.steps) / kAveragedSteps,
                                  1 / static_cast<double>(history_.epochs_done() + 1), 1.0);
  for (const auto& [name, current] : network_.module.state_dict()) {
    const Tensor average = average_.tensors.at(name);
    average.copy_(is_floating_point(current.dtype()) ? lerp(average, current, share) : current);
  }
}

void Trainer::end_epoch() {
  const optim::ParamGroup& group = optimizer_.param_groups()[0];
  update_average();
  const Snapshot current(network_.module);
  network_.module.load_state_dict(average_.tensors);
  const Score score = evaluate();
  network_.module.load_state_dict(current.tensors);
  const auto steps = static_cast<double>(std::exchange(history_.steps, 0));
  history_.epochs.push_back({std::exchange(history_.loss_sum, 0) / steps, score, group.lr()});
  if (score.loss < history_.best.loss) {
    history_.best = score;
    history_.best_epoch = history_.epochs_done();
    best_.load_state_dict(average_.tensors);
  }
  // Few rows cannot show a small gain. Without the fixed part, classes that separate cleanly would
  // gain for ever.
  const double least_share = std::max(2e-3, 0.05 / std::sqrt(judged_rows().numel()));
  const double least_gain =
      least_share * history_.gain_loss + (dataset_.schema.classifies() ? 1e-3 : 1e-5);
  if (score.loss < history_.gain_loss - least_gain) {
    history_.gain_loss = score.loss;
    history_.gain_epoch = history_.epochs_done();
  } else if (history_.epochs_stalled() % std::clamp<int64_t>(settings_.patience / 3, 1, 10) == 0) {
    group.set_lr(group.lr() / 2);
  }
}

bool Trainer::is_done() const {
  return history_.epochs_done() >= settings_.epochs ||
         history_.epochs_stalled() >= settings_.patience;
}

void Trainer::require_finite(double loss) const {
  if (std::isfinite(loss)) return;
  const char* value = std::isnan(loss) ? "NaN" : "infinite";
  if (history_.epochs.empty() && history_.steps == 0) {
    fail<kDiverged>(
        "the loss is {} before any training, so nothing was saved. Look for extreme "
        "values in the data, or in the model's weights",
        value);
  }
  fail<kDiverged>(
      "the loss became {} in epoch {}, so training stopped and no model was saved. Try "
      "a lower rate, such as --lr {:g}, and look for extreme values in the data",
      value, history_.epochs_done() + 1, std::min(settings_.lr / 10, 1e-3));
}

checkpoint::Parts Trainer::parts() const {
  return {{"model", network_.module},
          {"average", average_},
          {"best", best_},
          {"optimizer", optimizer_}};
}

void Trainer::save(const Checkpoints& checkpoints) const {
  if (ranks_.rank != 0) return;
  // The last loss is from before the last update.
  for (const Tensor& weight : network_.trainable())
    require_finite(weight.detach().sum().item<double>());
  checkpoints.save(parts(), history_);
}

History Trainer::run(const Checkpoints& checkpoints, bool resumes, double checkpoint_seconds) {
  catch_stop_signals();
  if (resumes) {
    history_ = checkpoints.load(parts());
    note("Resuming from {} in epoch {}.", checkpoints.path(), history_.epochs_done() + 1);
  } else {
    history_.best = evaluate();
    history_.gain_loss = history_.best.loss;
  }
  const int64_t steps = steps_per_epoch();
  Progress progress(settings_, steps);
  Stopwatch since_saved;
  while (!is_done()) {
    const std::vector<int64_t> order =
        shuffled(split_.training, settings_.seed, history_.epochs_done() + 1);
    while (history_.steps < steps) {
      const double loss = take_step(order);
      ++history_.steps;
      require_finite(loss);
      history_.loss_sum += loss;
      progress.after_step(history_);
      const bool stops = ranks_.sum({static_cast<double>(stop_signal)})[0] > 0;
      if (stops || since_saved.seconds() >= checkpoint_seconds) {
        save(checkpoints);
        since_saved = {};
      }
      if (stops) {
        throw Failure(kStoppedBySignal + (stop_signal != 0 ? stop_signal : SIGTERM),
                      fmt::format("stopped in epoch {}, and saved {}. To go on, repeat the command "
                                  "with --resume",
                                  history_.epochs_done() + 1, checkpoints.path()));
      }
    }
    end_epoch();
    progress.after_epoch(history_, is_done());
  }
  network_.module.load_state_dict(best_.tensors);
  return history_;
}

}  // namespace tensel::cli
