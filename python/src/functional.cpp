// `tensel.nn.functional`: activations, normalisation, losses and attention.
#include "bindings.h"
#include "options.h"

namespace tensel::python {
namespace {

template <Tensor (*loss)(const Tensor&, const Tensor&, const CrossEntropyOptions&)>
Tensor class_loss(const Tensor& input, const Tensor& target, const OptionalTensor& weight,
                  int64_t ignore_index, Reduction reduction, double label_smoothing) {
  return loss(input, target, {weight, ignore_index, reduction, label_smoothing});
}

void define_activations() {
  define(
      kFunctional,
      {
          {"relu(input, inplace=False)", relu, "max(x, 0). NaN comes through."},
          {"relu6(input, inplace=False)", relu6, "Clamps to [0, 6]."},
          {"leaky_relu(input, negative_slope=0.01, inplace=False)", leaky_relu,
           "x, or `negative_slope * x` below 0."},
          {"prelu(input, weight)", prelu, "`leaky_relu` with one slope, or one for each channel."},
          {"elu(input, alpha=1.0, inplace=False)", elu, "x, or alpha * (exp(x) - 1) below 0."},
          {"celu(input, alpha=1.0, inplace=False)", celu,
           "x, or alpha * (exp(x / alpha) - 1) below 0."},
          {"selu(input, inplace=False)", selu, "The self-normalising ELU."},
          {"gelu(input, approximate='none')", gelu,
           "x times the normal distribution function of x, exact or by 'tanh'."},
          {"silu(input, inplace=False)", silu, "x * sigmoid(x)."},
          {"mish(input, inplace=False)", mish, "x * tanh(softplus(x))."},
          {"logsigmoid(input)", logsigmoid, "log(sigmoid(x)), computed stably."},
          {"softplus(input, beta=1.0, threshold=20.0)", softplus, "log(1 + exp(beta * x)) / beta."},
          {"softsign(input)", softsign, "x / (1 + |x|)."},
          {"hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False)", hardtanh,
           "Clamps to [min_val, max_val]."},
          {"hardsigmoid(input, inplace=False)", hardsigmoid, "relu6(x + 3) / 6."},
          {"hardswish(input, inplace=False)", hardswish, "x * hardsigmoid(x)."},
          {"glu(input, dim=-1)", glu, "a * sigmoid(b), for the halves a and b of `dim`."},
          {"swiglu(gate, up)",
           [](const Tensor& gate, const Tensor& up) { return swiglu(gate, up); },
           "silu(gate) * up."},
          {"swiglu(input, dim=-1)", [](const Tensor& x, int64_t dim) { return swiglu(x, dim); },
           "The same for the halves of `dim`."},
          {"dropout(input, p=0.5, training=True, inplace=False)", dropout,
           "Zeroes each element with probability `p`, and scales the others up."},
          {"dropout1d(input, p=0.5, training=True, inplace=False)", dropout1d,
           "`dropout` of whole channels of [N, C, L]."},
          {"dropout2d(input, p=0.5, training=True, inplace=False)", dropout2d,
           "`dropout` of whole channels of [N, C, H, W]."},
          {"dropout3d(input, p=0.5, training=True, inplace=False)", dropout3d,
           "`dropout` of whole channels of [N, C, D, H, W]."},
      });
}

void define_normalization() {
  define(kFunctional,
         {
             {"layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
              [](const Tensor& x, const IntList& shape, const OptionalTensor& weight,
                 const OptionalTensor& bias,
                 double eps) { return layer_norm(x, shape, weight, bias, eps); },
              "Gives the trailing dimensions mean 0 and variance 1."},
             {"rms_norm(input, normalized_shape, weight=None, eps=None)",
              [](const Tensor& x, const IntList& shape, const OptionalTensor& weight,
                 OptionalReal eps) { return rms_norm(x, shape, weight, eps); },
              "Divides the trailing dimensions by their root mean square."},
             {"group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)",
              [](const Tensor& x, int64_t groups, const OptionalTensor& weight,
                 const OptionalTensor& bias,
                 double eps) { return group_norm(x, groups, weight, bias, eps); },
              "Normalises each group of channels of each sample."},
             {"batch_norm(input, running_mean, running_var, weight=None, bias=None, "
              "training=False, momentum=0.1, eps=1e-05)",
              [](const Tensor& x, const OptionalTensor& mean, const OptionalTensor& variance,
                 const OptionalTensor& weight, const OptionalTensor& bias, bool training,
                 double momentum, double eps) {
                return batch_norm(x, mean, variance, {weight, bias, training, momentum, eps});
              },
              "Normalises each channel over the batch, or by the running statistics."},
             {"instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
              "use_input_stats=True, momentum=0.1, eps=1e-05)",
              [](const Tensor& x, const OptionalTensor& mean, const OptionalTensor& variance,
                 const OptionalTensor& weight, const OptionalTensor& bias, bool use_input_stats,
                 double momentum, double eps) {
                return instance_norm(
                    x, {mean, variance, weight, bias, use_input_stats, momentum, eps});
              },
              "Normalises each channel of each sample."},
             {"normalize(input, p=2.0, dim=1, eps=1e-12)", normalize,
              "Divides by the p-norm along `dim`, or by `eps` if that is larger."},
         });
}

#define TENSEL_CLASS_LOSS_PARAMETERS \
  "(input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing=0.0)"

void define_losses() {
  define(kFunctional,
         {
             {"cross_entropy" TENSEL_CLASS_LOSS_PARAMETERS, class_loss<cross_entropy>,
              "The loss of logits for class indices or class probabilities."},
             {"cross_entropy_from_probabilities" TENSEL_CLASS_LOSS_PARAMETERS,
              class_loss<cross_entropy_from_probabilities>,
              "`cross_entropy` for an input that is already a distribution."},
             {"nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean')",
              [](const Tensor& input, const Tensor& target, const OptionalTensor& weight,
                 int64_t ignore_index, Reduction reduction) {
                return nll_loss(input, target, {weight, ignore_index, reduction});
              },
              "The loss of log-probabilities for class indices."},
             {"mse_loss(input, target, *, reduction='mean')", mse_loss, "The squared error."},
             {"l1_loss(input, target, *, reduction='mean')", l1_loss, "The absolute error."},
             {"huber_loss(input, target, reduction='mean', delta=1.0)", huber_loss,
              "Quadratic within `delta` of the target, and linear beyond."},
             {"smooth_l1_loss(input, target, *, reduction='mean', beta=1.0)", smooth_l1_loss,
              "`huber_loss` divided by its threshold `beta`."},
             {"kl_div(input, target, *, reduction='mean', log_target=False)", kl_div,
              "The Kullback-Leibler divergence, for an input of log-probabilities."},
             {"binary_cross_entropy(input, target, weight=None, *, reduction='mean')",
              [](const Tensor& input, const Tensor& target, const OptionalTensor& weight,
                 Reduction reduction) {
                return binary_cross_entropy(input, target, {weight, reduction});
              },
              "The loss of probabilities for binary targets."},
             {"binary_cross_entropy_with_logits(input, target, weight=None, *, reduction='mean', "
              "pos_weight=None)",
              [](const Tensor& input, const Tensor& target, const OptionalTensor& weight,
                 Reduction reduction, const OptionalTensor& pos_weight) {
                return binary_cross_entropy_with_logits(input, target,
                                                        {weight, reduction, pos_weight});
              },
              "The loss of logits for binary targets, computed stably."},
         });
}

void define_sequence_operations() {
  define(kFunctional,
         {
             {"embedding(input, weight, padding_idx=None)", embedding,
              "The rows of `weight` that the indices name. Row `padding_idx` gets no gradient."},
             {"one_hot(tensor, num_classes=-1)", one_hot,
              "int64 zeros and ones along a new last dimension."},
             {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
              "is_causal=False, *, scale=None, enable_gqa=False)",
              [](const Tensor& query, const Tensor& key, const Tensor& value,
                 const OptionalTensor& mask, double dropout_p, bool is_causal, OptionalReal scale,
                 bool enable_gqa) {
                return scaled_dot_product_attention(
                    query, key, value, {mask, dropout_p, is_causal, scale, enable_gqa});
              },
              "Attention in memory linear in the lengths. A bool mask is true where a key takes "
              "part."},
             {"rotary_embedding(input, positions, *, base=10000.0, interleaved=False)",
              [](const Tensor& x, const Tensor& positions, double base, bool interleaved) {
                return rotary_embedding(x, positions, {base, interleaved});
              },
              "Rotates pairs of features by their position."},
         });
}

}  // namespace

void bind_functional() {
  define_activations();
  define_normalization();
  define_losses();
  define(kFunction | kFunctional,
         {{"cosine_similarity(x1, x2, dim=1, eps=1e-08)", cosine_similarity,
           "The cosine of the angle between the vectors along `dim`."}});
  define_sequence_operations();
}

}  // namespace tensel::python
