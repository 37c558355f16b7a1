#include "ops/apply.h"

#include <array>

#include "core/check.h"

#include "ops/decompositions.h"
#include "ops/kernel_cache.h"
#include "ops/observer.h"
#include "ops/tape.h"
#include "ops/tracer.h"
#include "primitives/shape_rules.h"
#include "tensel/grad_mode.h"

namespace tensel {
namespace {

using Inputs = std::span<const Tensor>;
using Outputs = std::span<Tensor>;

Backend& common_backend(const Primitive& primitive, Inputs inputs) {
  if (inputs.empty()) return cpu_backend();
  Backend& backend = backend_of(inputs[0]);
  for (const Tensor& input : inputs) {
    if (&backend_of(input) != &backend) {
      fail<ValueError>("{}: operands must be on one device, got {} and {}", name_of(primitive),
                       backend.name(), backend_of(input).name());
    }
  }
  return backend;
}

/// Runs or traces a kernel, into `outputs` if they are defined. False if the backend has none.
bool dispatch(const Primitive& primitive, Inputs inputs, Outputs outputs) {
  Backend& backend = common_backend(primitive, inputs);
  Tracer* tracer = current_tracer();
  const Layout* destination = outputs[0].defined() ? &layout_of(outputs[0]) : nullptr;
  // The cache must not keep a user's function alive, and that function may itself use the cache.
  std::unique_ptr<PreparedCall> uncached;
  if (calls_user(primitive))
    uncached = std::make_unique<PreparedCall>(backend, primitive, inputs, destination);
  PreparedCall& call = uncached ? *uncached : cached_call(backend, primitive, inputs, destination);
  if (!call.is_supported()) return false;

  if (destination == nullptr) {
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = allocate_tensor(call.outputs()[i], backend);
  }
  if (tracer != nullptr) {
    tracer->add_node(primitive, inputs, outputs);
  } else {
    call.run(inputs, outputs);
  }
  return true;
}

[[noreturn]] void throw_unsupported(const Primitive& primitive, Inputs inputs) {
  fail<TypeError>("{}: the {} backend has no kernel for it{}{}", name_of(primitive),
                  common_backend(primitive, inputs).name(), inputs.empty() ? "" : " on ",
                  inputs.empty() ? "" : to_string(inputs[0].dtype()));
}

/// A view with no history.
template <ViewPrimitive P>
Tensor alias(const Tensor& x, const P& view) {
  Tensor result = x.detach();
  TensorImpl& impl = *result.impl();
  impl.offset += take_view(view, impl.layout) * impl.layout.element_bytes();
  return result;
}

void make_views(const ViewPrimitive auto& view, const Tensor& x, Outputs outputs) {
  outputs[0] = alias(x, view);
}

void make_views(const prim::Split& split, const Tensor& x, Outputs outputs) {
  int64_t start = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = alias(x, prim::Slice{split.axis, start, 1, split.sizes[i]});
    start += split.sizes[i];
  }
}

void assemble(const prim::Relayout& /*relayout*/, Inputs inputs, const Tensor& result) {
  copy_into(result, inputs[0]);
}

void assemble(const prim::Concat& concat, Inputs inputs, const Tensor& result) {
  int64_t start = 0;
  for (const Tensor& part : inputs) {
    const int64_t length = part.shape()[concat.axis];
    copy_into(alias(result, prim::Slice{concat.axis, start, 1, length}), part);
    start += length;
  }
}

void assemble(const prim::Pad& pad, Inputs inputs, const Tensor& result) {
  const auto fill = [&](const Tensor& part) {
    if (part.numel() > 0) copy_into(part, alias(inputs[1], prim::Broadcast{part.shape()}));
  };
  // Fills the border axis by axis, so that the interior is written once. Where that has gaps or
  // short runs, one pass over everything is faster.
  constexpr int64_t kShortRun = 256;
  bool fills_all = false;
  for (int64_t axis = 0; axis < result.dim(); ++axis) {
    const int64_t length = inputs[0].shape()[axis];
    fills_all |= length < pad.shape[axis] &&
                 (pad.steps[axis] != 1 || length * result.stride(axis) <= kShortRun);
  }
  if (fills_all) fill(result);
  Tensor interior = result;
  for (int64_t axis = 0; axis < result.dim(); ++axis) {
    const int64_t start = pad.starts[axis];
    const int64_t length = inputs[0].shape()[axis];
    if (!fills_all && length < pad.shape[axis]) {
      fill(alias(interior, prim::Slice{axis, 0, 1, start}));
      fill(alias(interior, prim::Slice{axis, start + length, 1, pad.shape[axis] - start - length}));
    }
    interior = alias(interior, prim::Slice{axis, start, pad.steps[axis], length});
  }
  copy_into(interior, inputs[0]);
}

/// False if the outputs came from other operations, which recorded themselves.
template <class P>
bool compute(const P& p, const Primitive& primitive, Inputs inputs, Outputs outputs) {
  if constexpr (ViewPrimitive<P>) {
    make_views(p, inputs[0], outputs);
    if (is_grad_enabled()) {
      for (const Tensor& output : outputs) link_view(output, inputs[0]);
    }
  } else if constexpr (AssembledPrimitive<P>) {
    std::vector<Layout> layouts;
    for (const Tensor& input : inputs) layouts.push_back(layout_of(input));
    outputs[0] =
        allocate_tensor(infer_outputs(primitive, layouts)[0], common_backend(primitive, inputs));
    assemble(p, inputs, outputs[0]);
  } else if (!dispatch(primitive, inputs, outputs)) {
    if (!CompositePrimitive<P>) throw_unsupported(primitive, inputs);
    std::ranges::move(decompose(primitive, inputs), outputs.begin());
    return false;
  }
  return true;
}

/// The observer hears of the primitive, and not of the copies or the decomposition behind it.
void apply_observed(const Primitive& primitive, Inputs inputs, Outputs outputs) {
  {
    const ObserverScope unobserved(nullptr);
    apply(primitive, inputs, outputs);
  }
  current_observer()->on_apply(primitive, inputs, outputs);
}

}  // namespace

constinit thread_local Observer* detail::active_observer = nullptr;

void apply(const Primitive& primitive, Inputs inputs, Outputs outputs) {
  if (current_observer() != nullptr) return apply_observed(primitive, inputs, outputs);
  const bool is_direct =
      std::visit([&](const auto& p) { return compute(p, primitive, inputs, outputs); }, primitive);
  if (is_direct && needs_record(inputs)) record_primitive(primitive, inputs, outputs);
}

void write_into(const Tensor& output, const Primitive& primitive, Inputs inputs) {
  common_backend(primitive, std::array{output, inputs[0]});
  impl_of(output).storage->mark_written();
  Tensor destination = output;
  if (!dispatch(primitive, inputs, std::span(&destination, 1)))
    throw_unsupported(primitive, inputs);
  if (Observer* observer = current_observer()) observer->on_write(output, primitive, inputs);
}

}  // namespace tensel
