#pragma once

#include "cli/options.h"

namespace tensel::cli {

void train(const TrainOptions& options, const CommonOptions& common);
void predict(const PredictOptions& options, const CommonOptions& common);
void run(const RunOptions& options, const CommonOptions& common);
void inspect(const InspectOptions& options, const CommonOptions& common);
void bench(const BenchOptions& options, const CommonOptions& common);

}  // namespace tensel::cli
