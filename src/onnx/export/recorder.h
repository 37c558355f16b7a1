#pragma once

#include <deque>
#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "onnx/export/draft.h"
#include "ops/observer.h"
#include "ops/tracer.h"
#include "tensel/onnx/export.h"

namespace tensel::onnx::exporter {

/// Runs a function on placeholders and drafts what it does. As a Tracer it keeps kernels from
/// running, so nothing outside changes; as an Observer it learns each tensor's value.
class Recorder final : public Tracer, public Observer {
 public:
  /// Gives a view's value from its parent's.
  using Derivation = std::function<Id(Id)>;

  Recorder(int64_t opset, bool has_dynamic_images)
      : opset_(opset), has_dynamic_images_(has_dynamic_images) {}
  ~Recorder() override;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// The pruned draft. It is for one call. A TraceError if the outputs cannot be exported.
  Draft record(Function function, const StateDict& state, std::span<const Layout> inputs);

  // For translations, which may also use public operations and take the value of their result.

  int64_t opset() const { return opset_; }
  bool has(std::string_view op) const { return opset_ >= first_opset(op); }
  /// True if more than the first dimension of the inputs may vary.
  bool has_dynamic_images() const { return has_dynamic_images_; }
  Draft& draft() { return draft_; }
  /// The tensor's present content. kAbsent for an undefined one.
  Id value(const Tensor& tensor);
  /// The same, short of any expansion, for an operator that broadcasts its operands.
  Id unexpanded(const Tensor& tensor);
  Id reshape(Id value, const Shape& shape);
  Id transpose(Id value, Dims order);
  /// Makes `value` the content of a tensor that is no view.
  void bind(const Tensor& tensor, Id value);
  /// Makes `handle` stand for the same elements as `tensor`.
  void alias(const Tensor& handle, const Tensor& tensor);
  /// Replaces the derivation of a view that was just made.
  void rederive(const Tensor& view, Derivation derivation);

 private:
  /// A tensor that the function has used. Views form trees: a write is carried up to the root, and
  /// each other view is derived again when it is next read.
  struct Entry {
    Tensor tensor;
    Id value = kAbsent;
    Entry* root = this;
    /// The number of writes to the root that `value` reflects.
    uint64_t writes = 0;
    /// It existed before the trace, or was made on the host.
    bool is_captured = false;
    Entry* parent = nullptr;
    Primitive view = {};
    Derivation derive = {};
  };

  std::shared_ptr<Storage> add_buffer(Backend& backend, size_t bytes) override;
  void add_node(const Primitive& /*primitive*/, std::span<const Tensor> /*inputs*/,
                std::span<const Tensor> /*outputs*/) override {}
  bool is_external(const Storage& storage) const override { return storage.tracer != this; }
  bool allows_host_read(const Storage& storage) const override;
  Tensor& on_grad_access(const Tensor& tensor, bool is_write) override;
  void on_unrepeatable(std::string_view what) override;

  void on_apply(const Primitive& primitive, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs) override;
  void on_write(const Tensor& output, const Primitive& primitive,
                std::span<const Tensor> inputs) override;
  void on_announcement(const Announcement& announcement) override;

  Entry* find(const Tensor& tensor);
  Entry& add_entry(const Tensor& tensor);
  Entry& entry_of(const Tensor& tensor);
  void set(Entry& entry, Id value);
  Id current(Entry& entry);
  void add_view(const Tensor& view, Entry& parent, const Primitive& primitive, Id value);
  /// The parent's value once the view holds `value`.
  Id written_through(const Entry& view, Id value);
  void check(const Draft& draft) const;

  int64_t opset_;
  bool has_dynamic_images_;
  Draft draft_;
  std::deque<Entry> entries_;
  std::unordered_map<std::shared_ptr<TensorImpl>, Entry*> by_identity_;
  std::unordered_map<const Storage*, std::vector<Entry*>> by_storage_;
  std::vector<std::weak_ptr<Storage>> buffers_;
  std::unordered_set<const Storage*> written_;
  std::unordered_map<std::shared_ptr<TensorImpl>, Tensor> gradients_;
};

}  // namespace tensel::onnx::exporter
