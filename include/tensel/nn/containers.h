#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "tensel/nn/module.h"

namespace tensel::nn {

/// Calls its children in order. They are named "0", "1" and so on.
class TENSEL_API Sequential : public Layer {
 public:
  Sequential();
  Sequential(std::initializer_list<Layer> layers);

  void append(const Layer& layer) const;
  /// Replaces a layer. A negative index counts from the end, here and in `[]`.
  void set(int64_t index, const Layer& layer) const;
  Layer operator[](int64_t index) const;
  int64_t size() const;
};

namespace detail {

/// `index` in [0, size), counted from the end if negative, or an IndexError.
TENSEL_API size_t child_index(const Module& container, int64_t index, size_t size);

}  // namespace detail

/// Modules of one type, named "0", "1" and so on, for their owner to call as it likes.
template <std::derived_from<Module> M = Layer>
class ModuleList : public Module {
 public:
  ModuleList() : Module("ModuleList") {}
  ModuleList(std::initializer_list<M> modules) : ModuleList() {
    for (const M& module : modules) append(module);
  }

  void append(const M& module) const {
    register_module(std::to_string(modules_->size()), module);
    modules_->push_back(module);
  }
  const M& operator[](int64_t index) const {
    return modules()[detail::child_index(*this, index, modules_->size())];
  }
  int64_t size() const { return static_cast<int64_t>(modules().size()); }
  auto begin() const { return modules().begin(); }
  auto end() const { return modules().end(); }

 private:
  const std::vector<M>& modules() const {
    guard_entries();
    return *modules_;
  }

  std::shared_ptr<std::vector<M>> modules_ = std::make_shared<std::vector<M>>();
};

}  // namespace tensel::nn
