#include <gmock/gmock.h>

#include <list>
#include <thread>

#include "embedding/probes.h"
#include "formats/files.h"
#include "support/expect.h"
#include "support/learners.h"
#include "tensel/c.h"

namespace tensel::test {
namespace {

testing::AssertionResult fails(tensel_status actual, tensel_status expected,
                               std::string_view text) {
  const std::string_view message = tensel_last_error();
  if (actual == expected && message.find(text) != message.npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << actual << ", last error: " << message;
}

class CApi : public FileTest {
 protected:
  CApi() { load(bytes); }
  ~CApi() override {
    tensel_model_free(model);
    tensel_trainer_free(trainer);
    for (tensel_tensor* handle : handles) tensel_tensor_free(handle);
  }

  void load(const std::string& file) {
    tensel_model_free(std::exchange(model, nullptr));
    EXPECT_EQ(tensel_model_from_bytes(file.data(), file.size(), &model), TENSEL_OK)
        << tensel_last_error();
  }

  /// A place for a handle that is freed after the test.
  tensel_tensor*& new_handle() { return handles.emplace_back(); }

  tensel_tensor*& handle_of(const Tensor& value) {
    const tensel_dtype dtype = value.dtype() == int64 ? TENSEL_INT64 : TENSEL_FLOAT32;
    EXPECT_EQ(tensel_tensor_create(value.const_data_ptr(), dtype, value.shape().begin(),
                                   value.shape().size(), &new_handle()),
              TENSEL_OK);
    return handles.back();
  }

  static Tensor floats_of(tensel_tensor* handle) {
    EXPECT_EQ(tensel_tensor_dtype(handle), TENSEL_FLOAT32);
    const Shape shape(std::span(tensel_tensor_shape(handle), tensel_tensor_rank(handle)));
    return copy_from_host(tensel_tensor_data(handle), tensel_tensor_bytes(handle) / sizeof(float),
                          float32, shape);
  }

  const Learner learner = perceptron();
  const std::string bytes = learner.exported();
  const Tensor x = learner.inputs(4);
  const Tensor y = Learner::labels(4);
  tensel_model* model = nullptr;
  tensel_trainer* trainer = nullptr;
  std::list<tensel_tensor*> handles;
};

TEST_F(CApi, DescribesAModel) {
  EXPECT_EQ(tensel_version(), version());
  EXPECT_EQ(tensel_model_input_count(model), 1);
  EXPECT_EQ(tensel_model_output_count(model), 1);
  EXPECT_EQ(tensel_model_parameter_count(model), 4);
  tensel_value_info info{};
  ASSERT_EQ(tensel_model_input_info(model, 0, &info), TENSEL_OK);
  EXPECT_STREQ(info.name, "input");
  EXPECT_EQ(info.dtype, TENSEL_FLOAT32);
  EXPECT_THAT(std::vector(info.shape, info.shape + info.rank), testing::ElementsAre(-1, 5));
  EXPECT_STREQ(info.size_names[0], "batch");
  EXPECT_STREQ(info.size_names[1], "");
  ASSERT_EQ(tensel_model_parameter_info(model, 0, &info), TENSEL_OK);
  EXPECT_EQ(Shape(std::span(info.shape, info.rank)), learner.net.get_parameter(info.name).shape());
  EXPECT_TRUE(fails(tensel_model_output_info(model, 1, &info), TENSEL_INDEX_ERROR, "below 1"));
  EXPECT_EQ(tensel_model_metadata(model, "absent"), nullptr);
}

TEST_F(CApi, TrainsAndSavesAsTheCppApiDoes) {
  const onnx::Model twin = onnx::from_bytes(bytes);
  twin.get_parameter("0.bias").requires_grad_(false);
  const optim::SGD sgd(twin.parameters(), {.lr = 0.1, .momentum = 0.9});
  ASSERT_EQ(tensel_trainer_create(model, TENSEL_LOSS_CROSS_ENTROPY, TENSEL_SGD, &trainer),
            TENSEL_OK);
  ASSERT_EQ(tensel_model_set_trainable(model, "0.bias", 0), TENSEL_OK);
  ASSERT_EQ(tensel_trainer_set_option(trainer, "lr", 0.1), TENSEL_OK);
  ASSERT_EQ(tensel_trainer_set_option(trainer, "momentum", 0.9), TENSEL_OK);
  for (int step = 0; step < 5; ++step) {
    double loss = 0;
    ASSERT_EQ(tensel_trainer_step(trainer, &handle_of(x), 1, handle_of(y), &loss), TENSEL_OK);
    sgd.zero_grad();
    const Tensor expected = cross_entropy(twin(x), y);
    expected.backward();
    sgd.step();
    EXPECT_NEAR(loss, expected.item<double>(), 1e-5);
  }
  tensel_tensor*& output = new_handle();
  ASSERT_EQ(tensel_model_run(model, &handle_of(x), 1, &output, 1), TENSEL_OK);
  EXPECT_TRUE(matches(floats_of(output), twin(x), {1e-5, 1e-5}));
  ASSERT_EQ(tensel_model_save(model, path.c_str()), TENSEL_OK);
  EXPECT_TRUE(matches(onnx::load(path)(x), twin(x), {1e-5, 1e-5}));
}

TEST_F(CApi, ReadsAndWritesParameters) {
  tensel_tensor*& bias = new_handle();
  tensel_tensor* output = handle_of(zeros({4, 10}));
  ASSERT_EQ(tensel_model_run_into(model, &handle_of(x), 1, &output, 1), TENSEL_OK);
  ASSERT_EQ(tensel_model_get_parameter(model, "2.bias", &bias), TENSEL_OK);
  ASSERT_EQ(tensel_model_set_parameter(model, "2.weight", handle_of(zeros({10, 20}))), TENSEL_OK);
  ASSERT_EQ(tensel_model_run_into(model, &handle_of(x), 1, &output, 1), TENSEL_OK);
  EXPECT_TRUE(matches(floats_of(output)[3], floats_of(bias)));
  EXPECT_TRUE(fails(tensel_model_set_parameter(model, "0.bias", bias), TENSEL_SHAPE_ERROR, "[20]"));
  EXPECT_TRUE(fails(tensel_model_set_trainable(model, "none", 0), TENSEL_VALUE_ERROR, "none"));
}

TEST_F(CApi, AStateMayBeBothInputAndOutput) {
  const auto swap_and_add = [](const std::vector<Tensor>& in) {
    return std::vector{in[1], in[0] + in[1]};
  };
  load(onnx::serialize({}, swap_and_add, {ones({1}), ones({1})}));
  tensel_tensor* const pair[] = {handle_of(zeros({1})), handle_of(ones({1}))};
  for (int i = 0; i < 10; ++i) ASSERT_EQ(tensel_model_run_into(model, pair, 2, pair, 2), TENSEL_OK);
  EXPECT_TRUE(has_values(cat({floats_of(pair[0]), floats_of(pair[1])}), {55, 89}));
}

TEST_F(CApi, MistakesAreStatuses) {
  tensel_tensor* out = nullptr;
  tensel_model* other = nullptr;
  const int64_t sizes[] = {-1, int64_t{1} << 50, int64_t{1} << 50};
  EXPECT_TRUE(fails(tensel_tensor_create(nullptr, 8, sizes, 0, &out), TENSEL_TYPE_ERROR, "8"));
  EXPECT_TRUE(fails(tensel_tensor_create(nullptr, TENSEL_INT8, sizes, 1, &out), TENSEL_SHAPE_ERROR,
                    "[-1]"));
  EXPECT_TRUE(fails(tensel_tensor_create(nullptr, TENSEL_INT8, sizes + 1, 1, &out),
                    TENSEL_MEMORY_ERROR, "bytes"));
  EXPECT_NE(tensel_tensor_create(nullptr, TENSEL_INT8, sizes + 1, 2, &out), TENSEL_OK);
  EXPECT_TRUE(fails(tensel_tensor_wrap(nullptr, TENSEL_INT8, nullptr, 0, &out), TENSEL_VALUE_ERROR,
                    "null"));
  EXPECT_TRUE(fails(tensel_model_load(path.c_str(), &other), TENSEL_FILE_ERROR, path));
  EXPECT_TRUE(fails(tensel_model_from_bytes(bytes.data(), 40, &other), TENSEL_FILE_ERROR, "onnx"));
  EXPECT_TRUE(fails(tensel_model_save(nullptr, "x"), TENSEL_VALUE_ERROR,
                    "tensel_model_save: model is null"));
  EXPECT_TRUE(fails(tensel_model_run(model, nullptr, 1, &out, 1), TENSEL_VALUE_ERROR, "null"));
  EXPECT_TRUE(fails(tensel_model_run(model, &handle_of(ones({2, 6})), 1, &out, 1),
                    TENSEL_SHAPE_ERROR, "'input'"));
  EXPECT_TRUE(fails(tensel_model_run_into(model, &handle_of(x), 1, &handle_of(x), 1),
                    TENSEL_SHAPE_ERROR, "[4, 10]"));
  EXPECT_TRUE(
      fails(tensel_trainer_create(model, 9, TENSEL_SGD, &trainer), TENSEL_VALUE_ERROR, "9"));
  EXPECT_TRUE(fails(tensel_set_num_threads(0), TENSEL_VALUE_ERROR, "got 0"));
  EXPECT_EQ(out, nullptr);
  EXPECT_EQ(other, nullptr);
  std::thread([] { EXPECT_STREQ(tensel_last_error(), ""); }).join();
}

TEST_F(CApi, ARefusedOrCancelledStepChangesNoWeight) {
  ASSERT_EQ(tensel_trainer_create(model, TENSEL_LOSS_CROSS_ENTROPY, TENSEL_ADAM, &trainer),
            TENSEL_OK);
  const auto step = [&](tensel_tensor* target) {
    return tensel_trainer_step(trainer, &handle_of(x), 1, target, nullptr);
  };
  EXPECT_TRUE(fails(step(handle_of(y + 10)), TENSEL_INDEX_ERROR, "cross_entropy"));
  EXPECT_TRUE(fails(step(nullptr), TENSEL_VALUE_ERROR, "takes a target"));
  tensel_model_set_cancelled(model, 1);
  EXPECT_TRUE(fails(step(handle_of(y)), TENSEL_CANCELLED, "cancelled"));
  tensel_model_set_cancelled(model, 0);
  ASSERT_EQ(tensel_model_save(model, path.c_str()), TENSEL_OK);
  EXPECT_TRUE(matches(onnx::load(path)(x), onnx::from_bytes(bytes)(x)));
  // The trainer keeps its model alive.
  tensel_model_free(std::exchange(model, nullptr));
  EXPECT_EQ(step(handle_of(y)), TENSEL_OK);
}

TEST_F(CApi, NoFailedAllocationEscapesAsAnException) {
  const TensorsOnHeap heap;
  tensel_tensor* input = handle_of(x);
  bool has_failed = true;
  for (int64_t number = 0; has_failed; ++number) {
    tensel_model* loaded = nullptr;
    tensel_tensor* output = nullptr;
    tensel_status status = TENSEL_OK;
    has_failed = fail_allocation(number, [&] {
      status = tensel_model_from_bytes(bytes.data(), bytes.size(), &loaded);
      if (status == TENSEL_OK) status = tensel_model_run(loaded, &input, 1, &output, 1);
    });
    ASSERT_EQ(status, has_failed ? TENSEL_MEMORY_ERROR : TENSEL_OK) << tensel_last_error();
    ASSERT_EQ(output == nullptr, has_failed);
    tensel_tensor_free(output);
    tensel_model_free(loaded);
  }
}

}  // namespace
}  // namespace tensel::test
