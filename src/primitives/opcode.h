#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tensel {

// The elementwise operations: enumerator, name and number of operands. Operands have one dtype,
// which is also the result's, except for Cast, the comparisons and the condition of Select.
//
// MulAdd(a, b, c) is a * b + c. Each XGrad(g, v) is g times the slope of X, where v is the output
// of X for Relu, Sigmoid and Tanh, and its input for the others.
// clang-format off
#define TENSEL_OPCODES(X)                                                                          \
  X(Cast, "cast", 1) X(Neg, "neg", 1) X(Abs, "abs", 1) X(Sign, "sign", 1) X(Not, "bitwise_not", 1) \
  X(Floor, "floor", 1) X(Ceil, "ceil", 1) X(Trunc, "trunc", 1) X(Round, "round", 1)                \
  X(Sqrt, "sqrt", 1) X(Rsqrt, "rsqrt", 1) X(Exp, "exp", 1) X(Expm1, "expm1", 1) X(Log, "log", 1)   \
  X(Log2, "log2", 1) X(Log10, "log10", 1) X(Log1p, "log1p", 1) X(Exp2, "exp2", 1)                  \
  X(Cube, "cube", 1) X(Sin, "sin", 1) X(Cos, "cos", 1) X(Tan, "tan", 1)                            \
  X(Asin, "asin", 1) X(Acos, "acos", 1) X(Atan, "atan", 1) X(Sinh, "sinh", 1) X(Cosh, "cosh", 1)   \
  X(Tanh, "tanh", 1) X(Asinh, "asinh", 1) X(Acosh, "acosh", 1) X(Atanh, "atanh", 1)                \
  X(Erf, "erf", 1) X(Erfc, "erfc", 1) X(Sigmoid, "sigmoid", 1) X(Relu, "relu", 1)                  \
  X(Silu, "silu", 1) X(Gelu, "gelu", 1) X(GeluTanh, "gelu_tanh", 1) X(HardSwish, "hardswish", 1)   \
  X(Add, "add", 2) X(Sub, "sub", 2) X(Mul, "mul", 2) X(Div, "div", 2)                              \
  X(FloorDiv, "floor_divide", 2) X(TruncDiv, "trunc_divide", 2) X(Remainder, "remainder", 2)       \
  X(Fmod, "fmod", 2) X(Pow, "pow", 2) X(Atan2, "atan2", 2) X(Min, "minimum", 2)                    \
  X(Max, "maximum", 2) X(And, "bitwise_and", 2) X(Or, "bitwise_or", 2) X(Xor, "bitwise_xor", 2)    \
  X(ShiftLeft, "bitwise_left_shift", 2) X(ShiftRight, "bitwise_right_shift", 2)                    \
  X(Equal, "eq", 2) X(NotEqual, "ne", 2) X(Less, "lt", 2) X(LessEqual, "le", 2)                    \
  X(ReluGrad, "relu_grad", 2) X(SigmoidGrad, "sigmoid_grad", 2) X(TanhGrad, "tanh_grad", 2)        \
  X(SiluGrad, "silu_grad", 2) X(GeluGrad, "gelu_grad", 2) X(GeluTanhGrad, "gelu_tanh_grad", 2)     \
  X(Select, "where", 3) X(MulAdd, "addcmul", 3) X(Lerp, "lerp", 3)                                 \
  X(MovingAverage, "moving_average", 3)
// clang-format on

#define TENSEL_ENUMERATOR(op, name, arity) op,
enum class Op : uint8_t { TENSEL_OPCODES(TENSEL_ENUMERATOR) };
#undef TENSEL_ENUMERATOR

struct OpInfo {
  std::string_view name;
  size_t arity;
};

#define TENSEL_INFO(op, name, arity) {name, arity},
inline constexpr OpInfo kOpInfo[] = {TENSEL_OPCODES(TENSEL_INFO)};
#undef TENSEL_INFO

constexpr std::string_view to_string(Op op) { return kOpInfo[static_cast<size_t>(op)].name; }
constexpr size_t arity(Op op) { return kOpInfo[static_cast<size_t>(op)].arity; }
constexpr bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }

}  // namespace tensel
