#include "tensel/nn/module.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ostream>
#include <unordered_set>

#include "core/check.h"
#include "nn/revision.h"
#include "tensel/autodiff.h"
#include "tensel/tracing.h"

namespace tensel::nn {
namespace {

enum class Kind : uint8_t { Parameter, Buffer, Child };

struct Entry {
  std::string name;
  Kind kind = Kind::Parameter;
  Tensor tensor = {};
  std::shared_ptr<Module> child = {};
  bool persistent = true;
  /// A member of a derived class holds a copy.
  bool pinned = false;

  bool holds_same(const Entry& other) const {
    return kind == other.kind && persistent == other.persistent && pinned == other.pinned &&
           (child ? child->is_same(*other.child) : tensor.is_same(other.tensor));
  }
};

std::string join(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + '.' + name;
}

}  // namespace

struct Module::State {
  std::string type_name;
  std::string settings;
  std::vector<Entry> entries = {};
  /// By name, since a loaded model may have very many entries.
  std::map<std::string, ptrdiff_t, std::less<>> positions = {};
  Setting training{1};
  Revision revision = {};
  /// Assigning to an owner goes on to assign to its members. Each such assignment is announced
  /// here.
  std::atomic<int> announced_assignments = 0;

  const std::vector<Entry>& read() const {
    revision.guard();
    return entries;
  }

  ptrdiff_t index_of(std::string_view name) const {
    const auto found = positions.find(name);
    return found != positions.end() ? found->second : std::ssize(entries);
  }
  auto position_of(std::string_view name) { return entries.begin() + index_of(name); }

  void append(Entry entry) {
    // Room comes first, so that a failed allocation changes nothing.
    entries.reserve(std::bit_ceil(entries.size() + 1));
    positions.emplace(entry.name, std::ssize(entries));
    entries.push_back(std::move(entry));
  }

  void erase(std::vector<Entry>::iterator position) {
    const ptrdiff_t index = position - entries.begin();
    positions.erase(position->name);
    for (auto& [name, later] : positions) later -= later > index ? 1 : 0;
    entries.erase(position);
  }

  void before_dropping(const Entry& entry) const {
    require<ValueError>(!entry.pinned,
                        "{}: '{}' is registered for a member, so it cannot be replaced or removed",
                        type_name, entry.name);
    // No plan can replay this change, so a function that makes it must be traced on each call.
    revision.guard();
  }

  void set(Entry entry) {
    require<ValueError>(!entry.name.empty(), "{}: an entry's name must not be empty", type_name);
    if (entry.child) {
      const Untraced untraced;
      entry.child->is_member_ = false;
      for (const auto& [path, module] : entry.child->named_modules()) {
        require<ValueError>(module.state_.get() != this,
                            "{}: a module cannot contain itself, got that through '{}'", type_name,
                            join(entry.name, path));
      }
    } else if (entry.kind == Kind::Parameter && entry.tensor.defined()) {
      require<ValueError>(entry.tensor.is_leaf(),
                          "{}: parameter '{}' must be a leaf; detach it first", type_name,
                          entry.name);
    }
    const auto position = position_of(entry.name);
    if (position == entries.end()) {
      append(std::move(entry));
    } else {
      if (position->holds_same(entry)) return;
      before_dropping(*position);
      *position = std::move(entry);
    }
    revision.advance();
  }

  const Entry* find(std::string_view path, Kind kind) const {
    const auto own = read().begin() + index_of(path);
    if (own != entries.end() && own->kind == kind) return &*own;
    for (const Entry& entry : entries) {
      if (!entry.child || !path.starts_with(entry.name + '.')) continue;
      if (const Entry* found =
              entry.child->state_->find(path.substr(entry.name.size() + 1), kind)) {
        return found;
      }
    }
    return nullptr;
  }

  const Entry& get(std::string_view path, Kind kind, const char* noun) const {
    const Entry* entry = find(path, kind);
    require<ValueError>(entry != nullptr, "{}: there is no {} '{}'", type_name, noun, path);
    return *entry;
  }

  static StateDict distinct_tensors(const Module& root, Kind kind, bool recurse) {
    StateDict tensors;
    std::unordered_set<const TensorImpl*> seen;
    const auto add = [&](const std::string& prefix, const Module& module) {
      for (const Entry& entry : module.state_->read()) {
        if (entry.kind != kind || !entry.tensor.defined()) continue;
        if (seen.insert(entry.tensor.impl().get()).second) {
          tensors.insert(join(prefix, entry.name), entry.tensor);
        }
      }
    };
    if (recurse) {
      for (const auto& [prefix, module] : root.named_modules()) add(prefix, module);
    } else {
      add("", root);
    }
    return tensors;
  }

  void append_state(const std::string& prefix, StateDict& state) const {
    for (const Kind kind : {Kind::Parameter, Kind::Buffer, Kind::Child}) {
      for (const Entry& entry : read()) {
        if (entry.kind != kind) continue;
        if (entry.child) {
          entry.child->state_->append_state(join(prefix, entry.name), state);
        } else if (entry.persistent && entry.tensor.defined()) {
          state.insert(join(prefix, entry.name), entry.tensor.detach());
        }
      }
    }
  }
};

namespace {

std::vector<Tensor> tensors_of(const StateDict& named) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : named) tensors.push_back(tensor);
  return tensors;
}

/// Converts everything before it changes anything, since conversion can run out of memory.
void convert_tensors(const Module& module, FunctionRef<Tensor(const Tensor&)> convert) {
  struct Converted {
    Tensor tensor, data, grad;
  };
  std::vector<Converted> changes;
  for (const auto& tensors : {module.parameters(), module.buffers()}) {
    for (const Tensor& tensor : tensors) {
      const Tensor earlier = tensor.detach();
      const Tensor data = convert(earlier);
      if (data.is_same(earlier)) continue;
      const Tensor grad = tensor.grad();
      changes.push_back({tensor, data, grad.defined() ? convert(grad.detach()) : grad});
    }
  }
  for (const auto& [tensor, data, grad] : changes) {
    tensor.set_data(data);
    if (grad.defined()) tensor.set_grad(grad);
  }
}

}  // namespace

Module::Module(std::string type_name, std::string settings)
    : state_(new State{std::move(type_name), std::move(settings)}) {}

Module& Module::operator=(const Module& other) {
  if (this == &other) return *this;
  if (!is_same(other)) {
    if (is_member_) {
      require<ValueError>(state_->announced_assignments > 0,
                          "{}: a module from register_module cannot be assigned to, because its "
                          "owner would keep the earlier one; use set_module and get_submodule for "
                          "a child that changes",
                          type_name());
      --state_->announced_assignments;
    }
    for (const Entry& entry : state_->entries) {
      if (entry.pinned && entry.child) ++entry.child->state_->announced_assignments;
    }
    // Plans that reached the earlier module through this handle are out of date.
    state_->revision.advance();
  }
  forward_ = other.forward_;
  state_ = other.state_;
  return *this;
}

Tensor Module::register_parameter(std::string name, const Tensor& tensor) const {
  if (tensor.defined() && tensor.is_leaf()) tensor.requires_grad_();
  state_->set({.name = std::move(name), .tensor = tensor, .pinned = true});
  return tensor;
}

Tensor Module::register_buffer(std::string name, const Tensor& tensor, bool persistent) const {
  state_->set({.name = std::move(name),
               .kind = Kind::Buffer,
               .tensor = tensor,
               .persistent = persistent,
               .pinned = true});
  return tensor;
}

void Module::register_member(std::string name, Module& child) const {
  state_->set({.name = std::move(name),
               .kind = Kind::Child,
               .child = std::make_shared<Module>(child),
               .pinned = true});
  child.is_member_ = true;
}

void Module::set_parameter(std::string name, const Tensor& tensor) const {
  state_->set({.name = std::move(name), .tensor = tensor});
}

void Module::set_buffer(std::string name, const Tensor& tensor, bool persistent) const {
  state_->set(
      {.name = std::move(name), .kind = Kind::Buffer, .tensor = tensor, .persistent = persistent});
}

void Module::set_module(std::string name, const Module& child) const {
  state_->set(
      {.name = std::move(name), .kind = Kind::Child, .child = std::make_shared<Module>(child)});
}

bool Module::remove(std::string_view name) const {
  const auto position = state_->position_of(name);
  if (position == state_->entries.end()) return false;
  state_->before_dropping(*position);
  state_->erase(position);
  state_->revision.advance();
  return true;
}

Tensor Module::get_parameter(std::string_view name) const {
  return state_->get(name, Kind::Parameter, "parameter").tensor;
}

Tensor Module::get_buffer(std::string_view name) const {
  return state_->get(name, Kind::Buffer, "buffer").tensor;
}

Module Module::get_submodule(std::string_view name) const {
  return name.empty() ? *this : *state_->get(name, Kind::Child, "module").child;
}

void Module::guard_entries() const { state_->revision.guard(); }

std::vector<Tensor> Module::parameters(bool recurse) const {
  return tensors_of(named_parameters(recurse));
}

StateDict Module::named_parameters(bool recurse) const {
  return State::distinct_tensors(*this, Kind::Parameter, recurse);
}

std::vector<Tensor> Module::buffers(bool recurse) const {
  return tensors_of(named_buffers(recurse));
}

StateDict Module::named_buffers(bool recurse) const {
  return State::distinct_tensors(*this, Kind::Buffer, recurse);
}

std::vector<std::pair<std::string, Module>> Module::named_children() const {
  std::vector<std::pair<std::string, Module>> children;
  children.reserve(state_->entries.size());
  for (const Entry& entry : state_->read()) {
    if (entry.child) children.emplace_back(entry.name, *entry.child);
  }
  return children;
}

std::vector<std::pair<std::string, Module>> Module::named_modules() const {
  std::vector<std::pair<std::string, Module>> modules;
  std::unordered_set<const State*> seen;
  const auto visit = [&](this const auto& self, const std::string& path,
                         const Module& module) -> void {
    if (!seen.insert(module.state_.get()).second) return;
    modules.emplace_back(path, module);
    for (const auto& [name, child] : module.named_children()) self(join(path, name), child);
  };
  visit("", *this);
  return modules;
}

StateDict Module::state_dict() const {
  StateDict state;
  state_->append_state("", state);
  return state;
}

IncompatibleKeys Module::load_state_dict(const StateDict& state, bool strict) const {
  IncompatibleKeys keys;
  if (strict) {
    Stateful::load_state_dict(state);
    return keys;
  }
  StateDict destination;
  StateDict source;
  for (const auto& [name, tensor] : state_dict()) {
    if (state.contains(name)) {
      destination.insert(name, tensor);
      source.insert(name, state.at(name));
    } else {
      keys.missing_keys.push_back(name);
    }
  }
  for (const auto& [name, tensor] : state) {
    if (!source.contains(name)) keys.unexpected_keys.push_back(name);
  }
  prepare_copy(destination, source)();
  return keys;
}

void Module::train(bool mode) const {
  for (const auto& [path, module] : named_modules()) module.state_->training.set(mode ? 1 : 0);
}

void Module::to(DType dtype) const {
  require<TypeError>(is_floating_point(dtype),
                     "Module::to: the dtype must be floating-point, got {}", dtype);
  convert_tensors(*this, [&](const Tensor& tensor) {
    return is_floating_point(tensor.dtype()) ? tensor.to(dtype) : tensor;
  });
}

void Module::to(Device device) const {
  convert_tensors(*this, [&](const Tensor& tensor) { return tensor.to(device); });
}

void Module::zero_grad() const {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

void Module::requires_grad_(bool required) const {
  for (const Tensor& parameter : parameters()) {
    if (is_floating_point(parameter.dtype())) parameter.requires_grad_(required);
  }
}

bool Module::is_training() const { return state_->training.get() != 0; }
const std::string& Module::type_name() const { return state_->type_name; }
const std::string& Module::settings() const { return state_->settings; }

std::string to_string(const Module& module) {
  std::string lines;
  for (const auto& [name, child] : module.named_children()) {
    lines += fmt::format("\n({}): {}", name, to_string(child));
  }
  if (lines.empty()) return fmt::format("{}({})", module.type_name(), module.settings());
  if (!module.settings().empty()) lines.insert(0, '\n' + module.settings());
  std::string text = module.type_name() + '(';
  for (const char character : lines) {
    text += character;
    if (character == '\n') text += "  ";
  }
  return text + "\n)";
}

std::ostream& operator<<(std::ostream& stream, const Module& module) {
  return stream << to_string(module);
}

Layer::Layer(std::string type_name, std::string settings, Forward forward)
    : Module(std::move(type_name), std::move(settings)) {
  require<ValueError>(forward != nullptr, "Layer: the function must not be empty");
  forward_ = std::make_shared<Forward>(std::move(forward));
}

Layer Layer::from(const Module& module) {
  require<TypeError>(module.forward_ != nullptr, "Layer::from: the module must be a Layer, got {}",
                     module.type_name());
  return {Checked{}, module};
}

}  // namespace tensel::nn
