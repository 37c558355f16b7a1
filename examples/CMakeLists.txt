# Arguments that cut a long example short when it runs as a test.
set(fashion_mnist_arguments --steps 5)
set(residual_arguments --steps 5)
set(cnn_arguments --steps 5)
set(fine_tune_onnx_arguments --steps 5)
set(streaming_gru_arguments --steps 100)
set(char_gpt_arguments ${PROJECT_SOURCE_DIR}/LICENSE --steps 3)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tensel::tensel)
  # The library does the arithmetic.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  add_test(NAME example_${name} COMMAND ${name} ${${name}_arguments})
endforeach()

# Decoding must reuse one plan.
if(TEST example_char_gpt)
  set_property(TEST example_char_gpt PROPERTY PASS_REGULAR_EXPRESSION "traced for decoding: 1\n$")
endif()
