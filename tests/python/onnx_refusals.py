"""The cases of the ONNX test suites that Tensel does not pass, and why.

Cases that use an element type outside Tensel's 13 are found by their types, and must be refused.
"""

# Patterns of whole names. Each case must end in a Tensel error, never in wrong values.
REFUSED = {
    r"test_(adagrad|adam|momentum|nesterov_momentum|gradient_of_add).*": "the training domain",
    r"test_ai_onnx_ml_.*": "the domain of classical machine learning",
    r"test_flexattention(?!.*_expanded).*": "the preview domain",
    r"test_image_decoder_.*": "image codecs",
}

# The expected values come from NumPy's random stream, so only dtypes and shapes are compared.
RANDOM = [
    r"test_bernoulli.*",
    r"test_training_dropout(_default)?(_mask)?",
]

# These give values, but miss the suite's own. They count as failures, and must miss by no more
# than the number.
MISSED = {
    # The true value is 0, which Tensel gives; the suite has NumPy's rounding error there.
    r"test_dft_inverse(_opset19)?": 2e-7,
    # The suite has the rounding of NumPy's float16 softmax. ONNX Runtime misses by as much.
    r"test_attention_4d_causal_fp16_expanded": 5e-4,
    # The suite divides by positions past the padding. PyTorch and ONNX Runtime do not.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": 0.064,
}
