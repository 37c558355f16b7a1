"""The cases of the ONNX test suites that Tensel does not pass, and why.

Cases that use an element type outside Tensel's 13 are found by their types, and must be refused.
"""

# Patterns of whole names. Each case must end in a Tensel error, never in wrong values.
REFUSED = {
    r"test_(adagrad|adam|momentum|nesterov_momentum|gradient_of_add).*": "the training domain",
    r"test_ai_onnx_ml_.*": "the domain of classical machine learning",
    r"test_image_decoder_.*": "image codecs",
}

# The expected values come from NumPy's random stream, so only dtypes and shapes are compared.
RANDOM = [
    r"test_bernoulli.*",
    r"test_training_dropout(_default)?(_mask)?",
]
