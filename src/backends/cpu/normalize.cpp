#include "backends/cpu/row_kernel.h"

namespace tensel::cpu {
namespace {

template <class T>
const T* optional_input(const Launch& launch, size_t index) {
  return index < launch.inputs.size() ? launch.input<T>(index) : nullptr;
}

int64_t last_axis(const KernelRequest& request) {
  return static_cast<int64_t>(request.inputs[0].rank()) - 1;
}

}  // namespace

KernelPointer prepare(const prim::Normalize& primitive, const KernelRequest& request) {
  return row_kernel({request.inputs[0], request.outputs[0]}, last_axis(request),
                    [primitive]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                         const int64_t* at, int64_t n) {
                      loops.normalize(launch.input<T>(0) + at[0], optional_input<T>(launch, 1),
                                      optional_input<T>(launch, 2), primitive.is_centered,
                                      primitive.eps, launch.output<T>(0) + at[1], n);
                    });
}

KernelPointer prepare(const prim::NormalizeGrad& primitive, const KernelRequest& request) {
  return row_kernel({request.inputs[0], request.inputs[1], request.outputs[0], request.outputs[1]},
                    last_axis(request),
                    [primitive]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                         const int64_t* at, int64_t n) {
                      loops.normalize_grad(launch.input<T>(0) + at[0], launch.input<T>(1) + at[1],
                                           optional_input<T>(launch, 2), primitive.is_centered,
                                           primitive.eps, launch.output<T>(0) + at[2],
                                           launch.output<T>(1) + at[3], n);
                    });
}

}  // namespace tensel::cpu
