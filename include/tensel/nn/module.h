#pragma once

#include <concepts>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensel/state_dict.h"
#include "tensel/tensor.h"

namespace tensel::nn {

struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// A handle to named parameters, buffers and child modules. As with Tensor, copies of the handle
/// are the same module, and a const handle still allows changes.
///
///     struct Residual : nn::Module {
///       nn::Linear inner = register_module("inner", nn::Linear(16, 16));
///       Tensor operator()(const Tensor& x) const { return x + relu(inner(x)); }
///     };
///
/// A name is any string but the empty one. A compiled function that looked up or listed entries is
/// traced again after one of that module's entries is added, replaced or removed.
class TENSEL_API Module : public Stateful {
 public:
  Module() : Module("Module") {}
  /// Prints as `type_name(settings)`.
  explicit Module(std::string type_name, std::string settings = {});
  /// Moving copies, so that no handle is ever empty.
  Module(const Module&) = default;
  /// A ValueError for a member that `register_module` initialised: its owner would go on
  /// training and saving the earlier one.
  Module& operator=(const Module& other);

  // For initialising the members of a derived class. Each returns its argument. The entry cannot
  // be replaced or removed, because the member would not follow.

  /// Makes `tensor` require a gradient.
  Tensor register_parameter(std::string name, const Tensor& tensor) const;
  /// A buffer is state that is not learned. One that is not `persistent` is not saved.
  Tensor register_buffer(std::string name, const Tensor& tensor, bool persistent = true) const;
  template <std::derived_from<Module> M>
  M register_module(std::string name, M child) const {
    register_member(std::move(name), child);
    return child;
  }

  // For entries that are looked up by name on each call, as those of all the library's layers are.
  // Setting adds the entry or replaces it in place. To tie weights, set one tensor twice.

  /// Leaves `requires_grad` as it is. An undefined tensor is "none", and is not listed.
  void set_parameter(std::string name, const Tensor& tensor) const;
  void set_buffer(std::string name, const Tensor& tensor, bool persistent = true) const;
  void set_module(std::string name, const Module& child) const;
  /// Returns whether there was such an entry.
  bool remove(std::string_view name) const;
  /// These take an entry's name or a dotted path. An unknown name is a ValueError.
  Tensor get_parameter(std::string_view name) const;
  Tensor get_buffer(std::string_view name) const;
  Module get_submodule(std::string_view name) const;
  /// Makes the compiled function that is being traced depend on this module's set of entries, as
  /// looking one up does. It is for a caller that keeps its own copy of them.
  void guard_entries() const;

  // Listing, in PyTorch's order. A tensor or module that is reached twice is listed once.

  std::vector<Tensor> parameters(bool recurse = true) const;
  StateDict named_parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  StateDict named_buffers(bool recurse = true) const;
  /// Every direct child, also one that is there under two names.
  std::vector<std::pair<std::string, Module>> named_children() const;
  /// This module, under the empty name, and all below it.
  std::vector<std::pair<std::string, Module>> named_modules() const;

  /// Detached parameters and persistent buffers, under every name that they have.
  StateDict state_dict() const override;
  /// Copies in place, converting dtypes; on an error nothing has changed. A ValueError names every
  /// misshapen entry and, if `strict`, every missing and extra one.
  IncompatibleKeys load_state_dict(const StateDict& state, bool strict = true) const;

  // These reach all modules below this one.

  void train(bool mode = true) const;
  void eval() const { train(false); }
  /// Converts floating-point parameters, their gradients and buffers. They stay the same tensors.
  void to(DType dtype) const;
  void to(Device device) const;
  void zero_grad() const;
  void requires_grad_(bool required = true) const;

  /// True at first. It selects a compiled function's plan.
  bool is_training() const;
  bool is_same(const Module& other) const { return state_ == other.state_; }
  const std::string& type_name() const;
  const std::string& settings() const;

  struct State;

 private:
  friend class Layer;
  using Forward = std::function<Tensor(const Module& self, const Tensor& x)>;

  void register_member(std::string name, Module& child) const;

  std::shared_ptr<State> state_;
  /// Kept here so that a Layer stays callable after it has been stored as a child.
  std::shared_ptr<const Forward> forward_;
  /// Set on the handle that `register_module` returns, and on its copies.
  bool is_member_ = false;
};

/// Formats the tree of modules as PyTorch does.
TENSEL_API std::string to_string(const Module& module);
TENSEL_API std::ostream& operator<<(std::ostream& stream, const Module& module);

class Layer;

namespace detail {

template <class M>
concept InheritsLayerCall =
    std::same_as<decltype(&M::operator()), Tensor (Layer::*)(const Tensor&) const>;

}  // namespace detail

/// A module from one tensor to one tensor. Any module that can be called so converts to it.
class TENSEL_API Layer : public Module {
 public:
  /// A layer that calls `forward(self, x)`.
  Layer(std::string type_name, std::string settings, Forward forward);

  template <std::derived_from<Module> M>
    requires(!detail::InheritsLayerCall<M> && std::is_invocable_r_v<Tensor, M&, const Tensor&>)
  Layer(M module) : Module(module) {
    forward_ = std::make_shared<Forward>(
        [module](const Module&, const Tensor& x) mutable -> Tensor { return module(x); });
  }

  /// Recovers a Layer that was stored as a child. A TypeError for any other module.
  static Layer from(const Module& module);

  Tensor operator()(const Tensor& x) const {
    guard_entries();
    return (*forward_)(*this, x);
  }

  /// The parameters of these names; undefined where the layer was made without one.
  Tensor weight() const { return get_parameter("weight"); }
  Tensor bias() const { return get_parameter("bias"); }

 private:
  struct Checked {};
  Layer(Checked, const Module& module) : Module(module) {}
};

}  // namespace tensel::nn
