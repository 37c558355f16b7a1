/* Loads an ONNX model, fits it to the product of two numbers, saves it and runs it, all from C99.
 * The model takes float32 [batch, 2] and gives [batch, 1]. See docs/c-api.md.
 *
 *   cc -std=c99 fit_onnx.c $(pkg-config --cflags --libs tensel) && ./a.out MODEL FITTED */

#include <stdio.h>
#include <stdlib.h>
#include <tensel/c.h>

enum { BATCH = 32, STEPS = 2000 };

static void check(tensel_status status) {
  if (status == TENSEL_OK) return;
  fprintf(stderr, "error %d: %s\n", (int)status, tensel_last_error());
  exit(EXIT_FAILURE);
}

static void print_inputs(const tensel_model* model) {
  for (size_t i = 0; i < tensel_model_input_count(model); ++i) {
    tensel_value_info info;
    check(tensel_model_input_info(model, i, &info));
    printf("input %s:", info.name);
    for (int32_t axis = 0; axis < info.rank; ++axis) {
      if (info.shape[axis] < 0) {
        printf(" %s", info.size_names[axis]);
      } else {
        printf(" %lld", (long long)info.shape[axis]);
      }
    }
    printf("\n");
  }
}

static float draw(void) { return 2.0F * (float)rand() / (float)RAND_MAX - 1.0F; }

static void fit(tensel_model* model) {
  float pairs[BATCH][2];
  float products[BATCH];
  tensel_tensor* x;
  tensel_tensor* y;
  check(tensel_tensor_wrap(pairs, TENSEL_FLOAT32, (int64_t[]){BATCH, 2}, 2, &x));
  check(tensel_tensor_wrap(products, TENSEL_FLOAT32, (int64_t[]){BATCH, 1}, 2, &y));

  tensel_trainer* trainer;
  check(tensel_trainer_create(model, TENSEL_LOSS_MSE, TENSEL_ADAM, &trainer));
  for (int step = 0; step < STEPS; ++step) {
    for (int i = 0; i < BATCH; ++i) {
      pairs[i][0] = draw();
      pairs[i][1] = draw();
      products[i] = pairs[i][0] * pairs[i][1];
    }
    double loss;
    check(tensel_trainer_set_option(trainer, "lr", 0.02 * (STEPS - step) / STEPS));
    check(tensel_trainer_step(trainer, &x, 1, y, &loss));
    if (step % 500 == 0) printf("step %d: loss %.5f\n", step, loss);
  }
  tensel_trainer_free(trainer);
  tensel_tensor_free(x);
  tensel_tensor_free(y);
}

static float predict(const tensel_model* model, float a, float b) {
  tensel_tensor* x;
  tensel_tensor* y;
  check(tensel_tensor_create((float[]){a, b}, TENSEL_FLOAT32, (int64_t[]){1, 2}, 2, &x));
  check(tensel_model_run(model, &x, 1, &y, 1));
  const float result = *(const float*)tensel_tensor_data(y);
  tensel_tensor_free(x);
  tensel_tensor_free(y);
  return result;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL FITTED\n", argv[0]);
    return EXIT_FAILURE;
  }
  tensel_model* model;
  check(tensel_model_load(argv[1], &model));
  print_inputs(model);
  fit(model);
  check(tensel_model_save(model, argv[2]));
  printf("0.5 * -0.8 = %.6f\n", predict(model, 0.5F, -0.8F));
  tensel_model_free(model);
  return EXIT_SUCCESS;
}
