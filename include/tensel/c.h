/* Tensel for C99, and for every language that can call C. See docs/c-api.md.
 *
 * A function that can fail returns a status, and then leaves its `out` parameter as it was. No
 * exception leaves the library. Strings are UTF-8. Each handle is freed by its own function, in any
 * order, and freeing null does nothing. */

#ifndef TENSEL_C_H
#define TENSEL_C_H

#include <stddef.h>
#include <stdint.h>

#include "tensel/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Enumerations are passed as int32_t, and their numbers never change. */

typedef int32_t tensel_status;
enum {
  TENSEL_OK = 0,
  /** A failure of none of the kinds below. */
  TENSEL_ERROR = 1,
  TENSEL_SHAPE_ERROR = 2,
  TENSEL_INDEX_ERROR = 3,
  TENSEL_TYPE_ERROR = 4,
  /** Any other impossible argument, such as a null pointer. */
  TENSEL_VALUE_ERROR = 5,
  TENSEL_MEMORY_ERROR = 6,
  TENSEL_GRADIENT_ERROR = 7,
  TENSEL_FILE_ERROR = 8,
  TENSEL_CANCELLED = 9
};

/** The numbers are those of ONNX. */
typedef int32_t tensel_dtype;
enum {
  TENSEL_UNDECLARED = 0,
  TENSEL_FLOAT32 = 1,
  TENSEL_UINT8 = 2,
  TENSEL_INT8 = 3,
  TENSEL_UINT16 = 4,
  TENSEL_INT16 = 5,
  TENSEL_INT32 = 6,
  TENSEL_INT64 = 7,
  /** One byte, which is 0 or 1. */
  TENSEL_BOOL = 9,
  TENSEL_FLOAT16 = 10,
  TENSEL_FLOAT64 = 11,
  TENSEL_UINT32 = 12,
  TENSEL_UINT64 = 13,
  TENSEL_BFLOAT16 = 16
};

/* ---- The process ---- */

TENSEL_API const char* tensel_version(void);
/** The message of this thread's last failure, valid until its next one. Empty before the first. */
TENSEL_API const char* tensel_last_error(void);

/** How many threads a call may use, the caller's included. */
TENSEL_API tensel_status tensel_get_num_threads(int32_t* out);
TENSEL_API tensel_status tensel_set_num_threads(int32_t count);
TENSEL_API tensel_status tensel_manual_seed(uint64_t seed);

/* ---- Tensors: always row-major, with no gaps ---- */

typedef struct tensel_tensor tensel_tensor;

/** A tensor with memory of its own: a copy of `data`, or zeros if that is null. */
TENSEL_API tensel_status tensel_tensor_create(const void* data, tensel_dtype dtype,
                                              const int64_t* shape, size_t rank,
                                              tensel_tensor** out);
/** A tensor on the caller's memory, which must stay valid and in place until the tensor is freed.
 */
TENSEL_API tensel_status tensel_tensor_wrap(void* data, tensel_dtype dtype, const int64_t* shape,
                                            size_t rank, tensel_tensor** out);
TENSEL_API void tensel_tensor_free(tensel_tensor* tensor);

/* These give 0 or null for a null tensor. The pointers are valid until the tensor is freed. */
TENSEL_API tensel_dtype tensel_tensor_dtype(const tensel_tensor* tensor);
TENSEL_API size_t tensel_tensor_rank(const tensel_tensor* tensor);
TENSEL_API const int64_t* tensel_tensor_shape(const tensel_tensor* tensor);
TENSEL_API size_t tensel_tensor_bytes(const tensel_tensor* tensor);
/** For reading and writing. */
TENSEL_API void* tensel_tensor_data(tensel_tensor* tensor);

/* ---- ONNX models ---- */

typedef struct tensel_model tensel_model;

TENSEL_API tensel_status tensel_model_load(const char* path, tensel_model** out);
/** Nothing refers to `bytes` afterwards. */
TENSEL_API tensel_status tensel_model_from_bytes(const void* bytes, size_t size,
                                                 tensel_model** out);
/** Writes the loaded file with the current weights. The file is replaced atomically. */
TENSEL_API tensel_status tensel_model_save(const tensel_model* model, const char* path);
TENSEL_API void tensel_model_free(tensel_model* model);

/** An input, output or parameter. The pointers are valid until the model is freed. */
typedef struct tensel_value_info {
  const char* name;
  tensel_dtype dtype;
  /** -1 if the file declares no shape. */
  int32_t rank;
  /** -1 for each size that is not fixed. */
  const int64_t* shape;
  /** Such as "batch"; empty for a size with no name. */
  const char* const* size_names;
} tensel_value_info;

/* The counts are 0 for a null model. */
TENSEL_API size_t tensel_model_input_count(const tensel_model* model);
TENSEL_API size_t tensel_model_output_count(const tensel_model* model);
TENSEL_API size_t tensel_model_parameter_count(const tensel_model* model);
TENSEL_API tensel_status tensel_model_input_info(const tensel_model* model, size_t index,
                                                 tensel_value_info* out);
TENSEL_API tensel_status tensel_model_output_info(const tensel_model* model, size_t index,
                                                  tensel_value_info* out);
TENSEL_API tensel_status tensel_model_parameter_info(const tensel_model* model, size_t index,
                                                     tensel_value_info* out);
/** The value of a key of the file's metadata, valid until the model is freed. Null if none. */
TENSEL_API const char* tensel_model_metadata(const tensel_model* model, const char* key);

/** Gives a copy. */
TENSEL_API tensel_status tensel_model_get_parameter(const tensel_model* model, const char* name,
                                                    tensel_tensor** out);
/** Copies `value`, which must have the parameter's shape and dtype. */
TENSEL_API tensel_status tensel_model_set_parameter(tensel_model* model, const char* name,
                                                    const tensel_tensor* value);
/** Every parameter is trained until this is called with 0. */
TENSEL_API tensel_status tensel_model_set_trainable(tensel_model* model, const char* name,
                                                    int32_t is_trainable);

/** Takes the inputs in their order, and sets each of `outputs` to a new tensor for the caller to
 * free. An absent optional input or output is null. Many threads may run one model at once. */
TENSEL_API tensel_status tensel_model_run(const tensel_model* model, tensel_tensor* const* inputs,
                                          size_t input_count, tensel_tensor** outputs,
                                          size_t output_count);
/** Writes the results into tensors of their shapes and dtypes. An output may also be an input, as a
 * state is. Once warm on one thread, it makes no allocation, lock or system call. */
TENSEL_API tensel_status tensel_model_run_into(const tensel_model* model,
                                               tensel_tensor* const* inputs, size_t input_count,
                                               tensel_tensor* const* outputs, size_t output_count);

/** While this is 1, the model's runs and training steps stop with TENSEL_CANCELLED. Any thread may
 * call it, and so may a signal handler. */
TENSEL_API void tensel_model_set_cancelled(tensel_model* model, int32_t is_cancelled);

/* ---- Training ---- */

/** Compares the model's first output with the target, and takes the mean. */
typedef int32_t tensel_loss;
enum {
  /** Logits, and class indices or class probabilities. */
  TENSEL_LOSS_CROSS_ENTROPY = 0,
  TENSEL_LOSS_BCE_WITH_LOGITS = 1,
  TENSEL_LOSS_MSE = 2,
  TENSEL_LOSS_L1 = 3,
  /** The output is itself the loss, and the target is null. */
  TENSEL_LOSS_OUTPUT = 4
};

typedef int32_t tensel_optimizer;
enum { TENSEL_SGD = 0, TENSEL_ADAM = 1, TENSEL_ADAMW = 2, TENSEL_RMSPROP = 3 };

/** Holds an optimiser's state and a compiled step. One thread at a time may use it. */
typedef struct tensel_trainer tensel_trainer;

/** The optimiser's options start as PyTorch's defaults. */
TENSEL_API tensel_status tensel_trainer_create(tensel_model* model, tensel_loss loss,
                                               tensel_optimizer optimizer, tensel_trainer** out);
/** Sets an option under its name in PyTorch, such as "lr", "weight_decay" or "momentum". Adam's
 * betas are "beta1" and "beta2". "lr" is cheap to change; the others compile the step again. */
TENSEL_API tensel_status tensel_trainer_set_option(tensel_trainer* trainer, const char* name,
                                                   double value);
/** Updates the model's weights from one batch, and gives the loss from before the update unless
 * `loss` is null. No other thread may be using the model. */
TENSEL_API tensel_status tensel_trainer_step(tensel_trainer* trainer, tensel_tensor* const* inputs,
                                             size_t input_count, const tensel_tensor* target,
                                             double* loss);
TENSEL_API void tensel_trainer_free(tensel_trainer* trainer);

#ifdef __cplusplus
}
#endif

#endif
