// Times a training step, an ONNX model or a matrix product, and is the C++ engine of `./dev bench`.

#include <cstdio>
#include <filesystem>
#include <functional>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "inference.h"
#include "machine.h"
#include "models.h"
#include "tensel/tensel.h"
#include "timing.h"

namespace bench {
namespace {

namespace ts = tensel;

constexpr std::string_view kUsage = R"(usage: tensel_bench COMMAND [--threads N] [--seconds S]

  step tiny|mlp|gated|cnn|gpt [--plan] [--profile] [--eager]
                          time a training step: forward, cross-entropy, backward, Adam
  infer FILE.onnx [--plan] [--profile]
                          time loading a model and running it, on FILE.npy if that exists
  matmul M N K [nn|nt|tn|tt] [f32|f64]
                          time [M, K] x [K, N]; t marks an operand that is stored transposed
  machine                 print the peak GFLOP/s and the copy bandwidth as JSON
  read BYTES              print the seconds that it takes to read so many bytes again
  save WORKLOAD FOLDER    write initial weights and batches as .npy files
  serve                   answer timing requests, as worker.py does
)";

struct Arguments {
  std::vector<std::string> words;
  double seconds = 0.7;
  bool plan = false;
  bool profile = false;
  bool eager = false;
};

template <class T>
T number(const std::string& word) {
  std::istringstream stream(word);
  T value{};
  if (!(stream >> value) || !stream.eof()) {
    throw std::invalid_argument("expected a number, got " + word);
  }
  return value;
}

/// Also applies --threads.
Arguments parse(int argc, char** argv) {
  Arguments arguments;
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "--threads" && i + 1 < argc) {
      ts::set_num_threads(number<int>(argv[++i]));
    } else if (word == "--seconds" && i + 1 < argc) {
      arguments.seconds = number<double>(argv[++i]);
    } else if (word == "--plan") {
      arguments.plan = true;
    } else if (word == "--profile") {
      arguments.profile = true;
    } else if (word == "--eager") {
      arguments.eager = true;
    } else {
      arguments.words.emplace_back(word);
    }
  }
  return arguments;
}

/// The seed is fixed, so that every run starts from what `save` wrote.
Workload seeded_workload(std::string_view name) {
  ts::manual_seed(0);
  return make_workload(name);
}

auto make_step(const ts::nn::Layer& model) {
  return [model, adam = ts::optim::Adam(model.parameters())](const ts::Tensor& x,
                                                             const ts::Tensor& y) {
    adam.zero_grad();
    ts::Tensor loss = ts::cross_entropy(model(x), y);
    loss.backward();
    adam.step();
    return loss;
  };
}

/// Returns a function that calls `step` on the workload's next batch.
template <class Step>
std::function<void()> on_next_batch(const Step& step, const Workload& workload) {
  return [&step, inputs = ts::unbind(workload.inputs), targets = ts::unbind(workload.targets),
          batch = size_t{0}]() mutable {
    step(inputs[batch], targets[batch]);
    batch = (batch + 1) % inputs.size();
  };
}

/// `lanes` is the share of float32's vector lanes that the dtype has.
void print_rate(double seconds, double flops, double lanes = 1) {
  const int threads = ts::get_num_threads();
  const double gflops = flops / seconds * 1e-9;
  const double peak = peak_gflops(threads) * lanes;
  std::printf("%.2f us, %.1f GFLOP/s, %.1f%% of the peak of %.1f on %d threads\n", seconds * 1e6,
              gflops, 100 * gflops / peak, peak, threads);
}

/// Returns the arithmetic of one call, and prints the profile if it was asked for.
double profile(ts::FunctionRef<void()> work, const Arguments& arguments) {
  const ts::Profiler profiler;
  median_seconds(work, arguments.profile ? arguments.seconds / 2 : 0);
  if (arguments.profile) std::cout << profiler << '\n';
  double flops = 0;
  for (const auto& row : profiler.rows()) flops += row.flops / static_cast<double>(row.calls);
  return flops;
}

void time_step(const Arguments& arguments) {
  const Workload workload = seeded_workload(arguments.words[1]);
  const auto eager = make_step(workload.model);
  const auto compiled = ts::compile(eager);
  const auto advance = on_next_batch(compiled, workload);
  const double first = seconds_of(advance);
  const double second = seconds_of(advance);
  const double seconds = arguments.eager
                             ? median_seconds(on_next_batch(eager, workload), arguments.seconds)
                             : median_seconds(advance, arguments.seconds);

  const ts::Plan plan = compiled.plan();
  if (arguments.plan) std::cout << plan << '\n';
  const double flops = profile(advance, arguments);
  std::printf("first calls %.1f and %.1f ms, %zu kernels, arena of %.2f MB\n", first * 1e3,
              second * 1e3, plan.kernel_count(), static_cast<double>(plan.arena_bytes()) * 1e-6);
  print_rate(seconds, flops);
}

void time_inference(const Arguments& arguments) {
  const Inference inference(arguments.words[1]);
  const double seconds = median_seconds(inference, arguments.seconds);
  if (arguments.plan) std::cout << inference.model.plan() << '\n';
  const double flops = profile(inference, arguments);
  std::printf("load %.1f ms, first result %.1f ms\n", inference.load_seconds * 1e3,
              inference.first_seconds * 1e3);
  print_rate(seconds, flops);
}

void time_matmul(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  const int64_t m = number<int64_t>(words[1]), n = number<int64_t>(words[2]),
                k = number<int64_t>(words[3]);
  std::string layout = "nn";
  ts::DType dtype = ts::float32;
  for (size_t i = 4; i < words.size(); ++i) {
    if (words[i] == "f32" || words[i] == "f64") {
      dtype = words[i] == "f32" ? ts::float32 : ts::float64;
    } else if (words[i].size() == 2 && words[i].find_first_not_of("nt") == std::string::npos) {
      layout = words[i];
    } else {
      throw std::invalid_argument("expected a layout or a dtype, got " + words[i]);
    }
  }
  const auto operand = [&](int64_t rows, int64_t columns, char order) {
    return order == 'n' ? ts::randn({rows, columns}, dtype) : ts::randn({columns, rows}, dtype).t();
  };
  const ts::Tensor a = operand(m, k, layout[0]);
  const ts::Tensor b = operand(k, n, layout[1]);
  print_rate(median_seconds([&] { ts::matmul(a, b); }, arguments.seconds),
             2 * static_cast<double>(m * n * k), dtype == ts::float32 ? 1 : 0.5);
}

void print_machine() {
  const int threads = ts::get_num_threads();
  std::cout << R"({"simd": ")" << ts::simd_target() << R"(", "threads": )" << threads
            << R"(, "gflops": )" << peak_gflops(threads) << R"(, "bandwidth": )"
            << copy_bandwidth(threads) << "}\n";
}

void save(std::string_view name, const std::filesystem::path& folder) {
  const Workload workload = seeded_workload(name);
  std::filesystem::create_directories(folder / "weights");
  ts::npy::save(workload.inputs, folder / "inputs.npy");
  ts::npy::save(workload.targets, folder / "targets.npy");
  for (const auto& [key, weight] : workload.model.state_dict()) {
    ts::npy::save(weight, folder / "weights" / (key + ".npy"));
  }
}

/// Answers a request of worker.py's protocol, and all later ones, for the same work.
void answer(double duration, ts::FunctionRef<void()> work, double warm_up,
            const std::vector<double>& values) {
  std::string name;
  do {
    std::cout << R"({"seconds": )" << median_seconds(work, duration) << R"(, "warm_up": )"
              << warm_up << R"(, "values": [)";
    for (size_t i = 0; i < values.size(); ++i) std::cout << (i == 0 ? "" : ", ") << values[i];
    std::cout << "]}" << std::endl;
  } while (std::getline(std::cin >> duration, name));
}

void serve() {
  constexpr int kCheckedSteps = 5;
  constexpr int64_t kCheckedOutputs = 1000;
  double duration = 0;
  std::string name;
  if (!std::getline(std::cin >> duration >> std::ws, name)) return;

  if (name.ends_with(".onnx")) {
    const Inference inference(name);
    const ts::Tensor checked = inference.outputs[0].flatten().slice(0, -kCheckedOutputs);
    answer(duration, inference, inference.load_seconds + inference.first_seconds,
           checked.to_vector<double>());
    return;
  }
  const Workload workload = seeded_workload(name);
  const auto step = ts::compile(make_step(workload.model));
  std::vector<double> losses;
  const double warm_up = seconds_of([&] {
    for (int i = 0; i < kCheckedSteps; ++i) {
      losses.push_back(step(workload.inputs[0], workload.targets[0]).item<double>());
    }
  });
  answer(duration, on_next_batch(step, workload), warm_up, losses);
}

int run(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  const std::string command = words.empty() ? "" : words[0];
  if (command == "step" && words.size() == 2) {
    time_step(arguments);
  } else if (command == "infer" && words.size() == 2) {
    time_inference(arguments);
  } else if (command == "matmul" && words.size() >= 4) {
    time_matmul(arguments);
  } else if (command == "machine" && words.size() == 1) {
    print_machine();
  } else if (command == "read" && words.size() == 2) {
    std::cout << reading_seconds(ts::get_num_threads(), number<int64_t>(words[1])) << '\n';
  } else if (command == "save" && words.size() == 3) {
    save(words[1], words[2]);
  } else if (command == "serve" && words.size() == 1) {
    serve();
  } else {
    std::cerr << kUsage;
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(bench::parse(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "tensel_bench: " << error.what() << '\n';
    return 1;
  }
}
