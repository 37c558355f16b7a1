#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "cli/commands/commands.h"
#include "cli/commands/model_inputs.h"
#include "cli/common/failure.h"
#include "cli/common/paths.h"
#include "cli/common/text.h"
#include "tensel/formats/arrays.h"

namespace tensel::cli {
namespace {

struct OutputFile {
  std::string name;
  std::string path;
  Tensor values;
};

/// An output's name may be any text, such as "../a/b:0". The file's is plain and unique.
std::string file_name(std::string name, std::set<std::string>& taken) {
  name.resize(std::min<size_t>(name.size(), 200));
  for (char& c : name) {
    const bool is_inner_mark = (c == '.' || c == '-') && &c != name.data();
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && !is_inner_mark) c = '_';
  }
  std::string unique = name;
  for (int copy = 2; !taken.insert(folded(unique)).second; ++copy)
    unique = fmt::format("{}_{}", name, copy);
  return unique + ".npy";
}

}  // namespace

void run(const RunOptions& options, const CommonOptions& common) {
  const Device device;
  const onnx::Model model = onnx::load(options.call.model);
  model.to(device);
  const std::vector<onnx::Value> results =
      model.run_values(read_inputs(model, options.call, device));

  std::vector<OutputFile> files;
  std::set<std::string> taken;
  const auto add = [&](const std::string& name, const Tensor& values) {
    // NumPy has no bfloat16.
    files.push_back(
        {name, std::filesystem::path(options.out) / file_name(name, taken),
         values.to(Device()).to(values.dtype() == bfloat16 ? float32 : values.dtype())});
  };
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = model.outputs()[i].name;
    if (const auto* tensor = std::get_if<Tensor>(&results[i])) add(name, *tensor);
    if (const auto* sequence = std::get_if<onnx::Sequence>(&results[i])) {
      for (size_t j = 0; j < sequence->size(); ++j)
        add(fmt::format("{}.{}", name, j), (*sequence)[j]);
    }
  }
  std::error_code error;
  std::filesystem::create_directories(options.out, error);
  if (error) fail("cannot make the folder {}: {}", options.out, error.message());
  for (const OutputFile& file : files) {
    for (const std::string& input : options.call.inputs)
      require_output(file.path, {input.substr(input.find('=') + 1)});
  }

  Json json = Json::array();
  std::string text;
  for (const auto& [name, path, values] : files) {
    npy::save(values, path);
    const Shape& shape = values.shape();
    json.push_back({{"name", name},
                    {"file", path},
                    {"dtype", to_string(values.dtype())},
                    {"shape", std::vector(shape.begin(), shape.end())}});
    text +=
        fmt::format("{}: {} {}\n", printable(path), to_string(values.dtype()), to_string(shape));
  }
  common.json ? print_json(json) : print_result(text);
}

}  // namespace tensel::cli
