#include "composed/common.h"

namespace tensel {

using namespace composed;

namespace {

/// Both have that rank, and the same sizes in front of the last two dimensions.
void check_operands(std::string_view operation, const Tensor& a, const Tensor& b, int64_t rank) {
  require_rank(operation, "each operand", a, rank);
  require_rank(operation, "each operand", b, rank);
  require<ShapeError>(rank < 3 || a.size(0) == b.size(0),
                      "{}: batch sizes must be equal, got {} and {}", operation, a.shape(),
                      b.shape());
}

Tensor scaled(const Tensor& x, Scalar factor) { return factor.to<double>() == 1 ? x : x * factor; }

Tensor add_product(std::string_view operation, int64_t rank, const Tensor& input, const Tensor& a,
                   const Tensor& b, Scalar beta, Scalar alpha) {
  check_operands(operation, a, b, rank);
  Shape shape = a.shape();
  shape.back() = b.size(-1);
  require_broadcasts(operation, "the input", input, shape);
  return matmul(a, b, [&](const Tensor& product) {
    const Tensor term = scaled(product, alpha);
    return beta.to<double>() == 0 ? term : term + scaled(input, beta);
  });
}

}  // namespace

Tensor outer(const Tensor& a, const Tensor& b) {
  check_operands("outer", a, b, 1);
  return a.unsqueeze(1) * b;
}

Tensor dot(const Tensor& a, const Tensor& b) {
  check_operands("dot", a, b, 1);
  return matmul(a, b);
}

Tensor mv(const Tensor& matrix, const Tensor& vector) {
  require_rank("mv", "the matrix", matrix, 2);
  require_rank("mv", "the vector", vector, 1);
  return matmul(matrix, vector);
}

Tensor mm(const Tensor& a, const Tensor& b) {
  check_operands("mm", a, b, 2);
  return matmul(a, b);
}

Tensor bmm(const Tensor& a, const Tensor& b) {
  check_operands("bmm", a, b, 3);
  return matmul(a, b);
}

Tensor addmm(const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta, Scalar alpha) {
  return add_product("addmm", 2, input, a, b, beta, alpha);
}

Tensor baddbmm(const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta, Scalar alpha) {
  return add_product("baddbmm", 3, input, a, b, beta, alpha);
}

}  // namespace tensel
