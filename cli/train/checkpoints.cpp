#include "cli/train/checkpoints.h"

#include "cli/common/failure.h"
#include "tensel/formats/safetensors.h"

namespace tensel::cli {
namespace {

Json history_to_json(const History& history) {
  Json epochs = Json::array();
  for (const auto& [training_loss, validation, lr] : history.epochs)
    epochs.push_back({training_loss, validation.loss, validation.metric, lr});
  return {{"epochs", epochs},
          {"best_epoch", history.best_epoch},
          {"best", {history.best.loss, history.best.metric}},
          {"gain_epoch", history.gain_epoch},
          {"gain_loss", history.gain_loss},
          {"steps", history.steps},
          {"loss_sum", history.loss_sum}};
}

History history_from_json(const Json& json) {
  History history{.best_epoch = json.at("best_epoch"),
                  .best = {json.at("best").at(0), json.at("best").at(1)},
                  .gain_epoch = json.at("gain_epoch"),
                  .gain_loss = json.at("gain_loss"),
                  .steps = json.at("steps"),
                  .loss_sum = json.at("loss_sum")};
  for (const Json& epoch : json.at("epochs"))
    history.epochs.push_back({epoch.at(0), {epoch.at(1), epoch.at(2)}, epoch.at(3)});
  return history;
}

}  // namespace

void Checkpoints::save(checkpoint::Parts parts, const History& history) const {
  const std::string text = json_text({{"run", identify_()}, {"history", history_to_json(history)}});
  parts.emplace_back("progress",
                     copy_from_host(text.data(), text.size(), uint8, {std::ssize(text)}));
  checkpoint::save(parts, path_);
}

History Checkpoints::load(const checkpoint::Parts& parts) const {
  const Tensor text = safetensors::load(path_).find("progress.value");
  if (!text.defined()) fail("{} is not a checkpoint of `tensel train`", path_);
  try {
    const Json saved = Json::parse(text.to_vector<uint8_t>());
    const Json current = identify_();
    for (const auto& [key, value] : current.items()) {
      const Json& earlier = saved.at("run").at(key);
      if (json_text(earlier) == json_text(value)) continue;
      fail(
          "{} is from another run: its {} was {}, and is now {}. Repeat that run's command, or "
          "give --restart to discard it",
          path_, key, json_text(earlier), json_text(value));
    }
    checkpoint::load(parts, path_);
    return history_from_json(saved.at("history"));
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", path_, error.what());
  }
}

}  // namespace tensel::cli
