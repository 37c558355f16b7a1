// State, batches and file formats.
#include <tensel/data/batches.h>
#include <tensel/formats.h>

#include "bindings.h"
#include "paths.h"
#include "state.h"

namespace tensel::python {

TENSEL_CONVERSION(data::BatchCursor, to_bound<data::BatchCursor>, "BatchCursor",
                  is_bound<data::BatchCursor>);

namespace {

template <Tensor (*load)(const std::string&)>
Tensor load_array(const Path& path) {
  return without_gil([&] { return load(path); });
}

template <void (*save)(const Tensor&, const std::string&)>
void save_array(const Tensor& tensor, const Path& path) {
  without_gil([&] { save(tensor, path); });
}

nb::object load_safetensors(const Path& path) {
  const auto contents = without_gil([&] { return safetensors::load_with_metadata(path); });
  const nb::dict metadata;
  for (const auto& [key, value] : contents.metadata) metadata[to_python(key)] = to_python(value);
  return nb::make_tuple(to_dict(contents.tensors), metadata);
}

void save_safetensors(const StateDict& tensors, const Path& path, nb::handle metadata) {
  safetensors::Metadata pairs;
  for (const auto [key, value] : nb::cast<nb::dict>(metadata)) {
    if (!is_str(key) || !is_str(value)) {
      throw TypeError("safetensors: metadata must be strings, got " + class_name(value) +
                      " under " + to_str(nb::repr(key)));
    }
    pairs.emplace_back(to_str(key), to_str(value));
  }
  without_gil([&] { safetensors::save(tensors, path, pairs); });
}

template <void (*transfer)(const checkpoint::Parts&, const std::string&)>
void transfer_checkpoint(nb::handle objects, const Path& path) {
  checkpoint::Parts parts;
  for (const auto [name, object] : nb::cast<nb::dict>(objects)) {
    if (is_tensor(object)) {
      parts.emplace_back(to_str(name), to_tensor(object));
    } else {
      parts.emplace_back(to_str(name), nb::cast<const Stateful&>(object));
    }
  }
  without_gil([&] { transfer(parts, path); });
}

void bind_batches(nb::module_& module) {
  using data::BatchCursor;
  define_in(
      nb::class_<BatchCursor, Stateful>(module, "BatchCursor"),
      {
          {"size(self) -> _int", [](const BatchCursor& self) { return self.size(); }},
          {"start(self, generator) -> None",
           [](const BatchCursor& self, const OptionalGenerator& generator) {
             draw(generator, [&] {
               self.start();
               return Tensor();
             });
           }},
          {"next(self) -> tuple[Tensor, ...]", [](const BatchCursor& self) { return self.next(); }},
      });
  define(
      kInternal,
      {{"batch_cursor(tensors, batch_size, shuffle, drop_last) -> BatchCursor",
        [](const std::vector<Tensor>& tensors, int64_t batch_size, bool shuffle, bool drop_last) {
          return nb::cast(BatchCursor(tensors, {batch_size, shuffle, drop_last}));
        }}});
}

}  // namespace

void bind_files(nb::module_& module) {
  define_in(nb::class_<Stateful>(module, "Stateful"),
            {
                {"state_dict(self) -> dict[str, Tensor]",
                 [](const Stateful& self) { return to_dict(self.state_dict()); }},
                {"load_state_dict(self, state) -> None",
                 [](const Stateful& self, const StateDict& state) { self.load_state_dict(state); }},
            });
  bind_batches(module);
  define(
      kInternal,
      {
          {"load_npy(path)", load_array<npy::load>},
          {"save_npy(tensor, path) -> None", save_array<npy::save>},
          {"load_idx(path)", load_array<idx::load>},
          {"save_idx(tensor, path) -> None", save_array<idx::save>},
          {"load_safetensors(path) -> tuple[dict[str, Tensor], dict[str, str]]", load_safetensors},
          {"save_safetensors(tensors, path, metadata: dict[str, str]) -> None", save_safetensors},
          {"load_checkpoint(parts: dict[str, Stateful | Tensor], path) -> None",
           transfer_checkpoint<checkpoint::load>},
          {"save_checkpoint(parts: dict[str, Stateful | Tensor], path) -> None",
           transfer_checkpoint<checkpoint::save>},
      });
}

}  // namespace tensel::python
