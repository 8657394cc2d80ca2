/* Runs a small graph from C, and makes the mistakes that must come back as errors. */

#include <pumice/pumice.h>
#include <stdio.h>
#include <string.h>

static int failures = 0;

static void expect(int line, pumice_status got, pumice_status wanted, const char* words) {
  if (got == wanted && (got == PUMICE_OK || strstr(pumice_last_error(), words) != NULL)) return;
  printf("line %d: status %d, and \"%s\"\n", line, got, pumice_last_error());
  ++failures;
}
#define WORKS(call) expect(__LINE__, call, PUMICE_OK, "")
#define REFUSED(call, words) expect(__LINE__, call, PUMICE_INVALID_ARGUMENT, words)

static void null_handles_are_refused(void) {
  const pumice_layout scalar = {PUMICE_FLOAT32, 0, NULL};
  const pumice_vulkan nothing = {0};
  const pumice_binding unbound = {0};
  pumice_device* device;
  pumice_graph* graph;
  pumice_program* program;
  const pumice_tensor* tensor;
  pumice_layout layout;
  pumice_extensions extensions;
  const char* name;
  uint64_t size;
  bool answer;
  REFUSED(pumice_device_count(NULL), "null");
  REFUSED(pumice_device_open(0, NULL), "null");
  REFUSED(pumice_device_open(UINT32_MAX, &device), "there is no device");
  REFUSED(pumice_vulkan_features(NULL, NULL, NULL, NULL, NULL, &extensions), "null");
  REFUSED(pumice_device_adopt(NULL, &device), "null");
  REFUSED(pumice_device_adopt(&nothing, &device), "null");
  REFUSED(pumice_device_name(NULL, &name), "the device is null");
  REFUSED(pumice_device_supports(NULL, "add", PUMICE_FLOAT32, &answer), "the device is null");
  REFUSED(pumice_device_has(NULL, PUMICE_UNIFIED_MEMORY, &answer), "the device is null");
  REFUSED(pumice_graph_create(NULL, &graph), "the device is null");
  REFUSED(pumice_graph_input(NULL, scalar, &tensor), "the graph is null");
  REFUSED(pumice_graph_constant(NULL, scalar, "four", 4, &tensor), "the graph is null");
  REFUSED(pumice_graph_call(NULL, "full", NULL, 0, NULL, 0, &tensor, 1), "the graph is null");
  REFUSED(pumice_tensor_layout(NULL, &layout), "the tensor is null");
  REFUSED(pumice_graph_compile(NULL, &tensor, 1, &program), "the graph is null");
  REFUSED(pumice_program_run(NULL, NULL, 0), "the program is null");
  REFUSED(pumice_program_scratch_size(NULL, &size), "the program is null");
  REFUSED(pumice_program_record(NULL, NULL, NULL, 0, unbound), "the program is null");
  REFUSED(pumice_program_status(NULL, 0), "the program is null");
  pumice_device_destroy(NULL);
  pumice_graph_destroy(NULL);
  pumice_program_destroy(NULL);
}

static void bad_shapes_are_refused(pumice_graph* graph, const pumice_tensor* matrix) {
  const int64_t negative[] = {2, -3};
  const int64_t overflowing[] = {INT64_MAX, 4};
  const pumice_tensor* twice[] = {matrix, matrix};
  const pumice_tensor* tensor;
  REFUSED(pumice_graph_input(graph, (pumice_layout){PUMICE_FLOAT32, 2, negative}, &tensor), "[2, -3]");
  REFUSED(pumice_graph_input(graph, (pumice_layout){PUMICE_FLOAT32, 2, overflowing}, &tensor), "2^40");
  REFUSED(pumice_graph_input(graph, (pumice_layout){PUMICE_FLOAT32, 99, negative}, &tensor), "dimensions");
  REFUSED(pumice_graph_input(graph, (pumice_layout){PUMICE_FLOAT32, 2, NULL}, &tensor), "the shape is null");
  REFUSED(pumice_graph_input(graph, (pumice_layout){99, 0, NULL}, &tensor), "99 is not a dtype");
  REFUSED(pumice_graph_constant(graph, (pumice_layout){PUMICE_FLOAT32, 0, NULL}, "", 1, &tensor),
          "has 4 bytes");
  REFUSED(pumice_graph_call(graph, "matmul", twice, 2, NULL, 0, &tensor, 1), "[2, 3] and [2, 3]");
  REFUSED(pumice_graph_call(graph, "matmul", twice, 1, NULL, 0, &tensor, 1), "the operand b is missing");
  REFUSED(pumice_graph_call(graph, "matmal", twice, 2, NULL, 0, &tensor, 1), "no operation called matmal");
}

int main(void) {
  const float weights[] = {1, 0, -1};
  pumice_device* device = NULL;
  pumice_graph* graph = NULL;
  pumice_program* program = NULL;
  const pumice_tensor* operands[2] = {NULL, NULL};
  const pumice_tensor* product = NULL;
  null_handles_are_refused();
  WORKS(pumice_device_open(0, &device));
  WORKS(pumice_graph_create(device, &graph));
  WORKS(pumice_graph_input(graph, (pumice_layout){PUMICE_FLOAT32, 2, (int64_t[]){2, 3}}, &operands[0]));
  WORKS(pumice_graph_constant(graph, (pumice_layout){PUMICE_FLOAT32, 2, (int64_t[]){3, 1}}, weights,
                              sizeof weights, &operands[1]));
  bad_shapes_are_refused(graph, operands[0]);
  WORKS(pumice_graph_call(graph, "matmul", operands, 2, NULL, 0, &product, 1));
  WORKS(pumice_graph_compile(graph, &product, 1, &program));
  pumice_device_destroy(device);
  pumice_graph_destroy(graph);

  float input[] = {1, 2, 3, 9, 5, 4};
  float output[] = {0, 0};
  pumice_binding bindings[] = {{.host = input, .size = sizeof input}, {.host = output, .size = 4}};
  REFUSED(pumice_program_run(program, bindings, 1), "1 inputs and 1 outputs, but got 1");
  REFUSED(pumice_program_run(program, bindings, 2), "output 0 needs 8 bytes, but has 4");
  bindings[1] = bindings[0];
  REFUSED(pumice_program_run(program, bindings, 2), "output 0 overlaps input 0");
  bindings[1] = (pumice_binding){.host = output, .size = sizeof output};
  WORKS(pumice_program_run(program, bindings, 2));
  pumice_program_destroy(program);
  printf("%g %g\n", output[0], output[1]);
  return failures;
}
