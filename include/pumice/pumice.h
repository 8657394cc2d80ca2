/** @file
 * Pumice's C API: build a graph, compile it, and then run it or record it into your own command buffer.
 *
 * A call that fails returns its status, changes nothing, and leaves a message in pumice_last_error(). Devices
 * and programs may be shared between threads; a graph needs one caller at a time. Handles may be destroyed in
 * any order, and destroying null does nothing. Later releases only add to this file. */

#ifndef PUMICE_PUMICE_H
#define PUMICE_PUMICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming, performance-enum-size) */

/* Vulkan's own types, so that this file needs none of its headers. A VkDevice is a `struct VkDevice_T*`. */
struct VkInstance_T;
struct VkPhysicalDevice_T;
struct VkDevice_T;
struct VkQueue_T;
struct VkBuffer_T;
struct VkCommandBuffer_T;
struct VkDeviceCreateInfo;
struct VkPhysicalDeviceFeatures;
struct VkPhysicalDeviceVulkan11Features;
struct VkPhysicalDeviceVulkan12Features;

#ifdef __cplusplus
extern "C" {
#endif

/** What each call that can fail returns. */
typedef enum pumice_status {
  PUMICE_OK = 0,
  PUMICE_INVALID_ARGUMENT = 1,
  PUMICE_UNSUPPORTED = 2, /**< The request is valid, but this device has no kernel for it. */
  PUMICE_OUT_OF_MEMORY = 3,
  PUMICE_BAD_INDEX = 4,    /**< A kernel met an index out of range, and touched nothing for it. */
  PUMICE_DEVICE_ERROR = 5, /**< The driver is missing, or it failed. */
  PUMICE_INTERNAL_ERROR = 6
} pumice_status;

/** What went wrong in this thread's last call that failed. It lasts until the next one that does. */
const char* pumice_last_error(void);

/** The type of an element, from PUMICE_BOOL to PUMICE_FLOAT64. */
typedef int32_t pumice_dtype;
enum {
  PUMICE_BOOL = 0,
  PUMICE_UINT8 = 1,
  PUMICE_INT8 = 2,
  PUMICE_INT16 = 3,
  PUMICE_INT32 = 4,
  PUMICE_INT64 = 5,
  PUMICE_FLOAT16 = 6,
  PUMICE_BFLOAT16 = 7,
  PUMICE_FLOAT32 = 8,
  PUMICE_FLOAT64 = 9
};

/* Devices. */

/** A GPU or the CPU, with its queue and its memory. */
typedef struct pumice_device pumice_device;

/** Counts the devices that the settings choose: by default every GPU, or the CPU if there is none. */
pumice_status pumice_device_count(uint32_t* count);
/** Opens one of those. Device 0 is the best. */
pumice_status pumice_device_open(uint32_t index, pumice_device** device);

/** The device extensions that Pumice would use. */
typedef struct pumice_extensions {
  uint32_t count;
  const char* const* names;
  void* features; /**< A chain of structures for VkDeviceCreateInfo, or null. */
} pumice_extensions;

/** Says what to create your own device with: turns on what Pumice would use in the three structures, leaves
 * the rest of them, and lists extensions. The list lasts until this thread's next such call. The instance
 * must be of Vulkan 1.2 or later. */
pumice_status pumice_vulkan_features(struct VkInstance_T* instance,
                                     struct VkPhysicalDevice_T* physical_device,
                                     struct VkPhysicalDeviceFeatures* features,
                                     struct VkPhysicalDeviceVulkan11Features* features11,
                                     struct VkPhysicalDeviceVulkan12Features* features12,
                                     pumice_extensions* extensions);

/** A Vulkan device that you created. */
typedef struct pumice_vulkan {
  struct VkInstance_T* instance;
  struct VkPhysicalDevice_T* physical_device;
  struct VkDevice_T* device;
  const struct VkDeviceCreateInfo* created_with; /**< Pumice uses only the features that this enables. */
  struct VkQueue_T* queue;
  uint32_t queue_family;
} pumice_vulkan;

/** Works on your own device, which must outlive every handle that comes from this one. Pumice uses the queue
 * while it compiles, runs or destroys something, and no other thread may use it then. */
pumice_status pumice_device_adopt(const pumice_vulkan* vulkan, pumice_device** device);
/** Graphs and programs that were made for it keep working. */
void pumice_device_destroy(pumice_device* device);

/** Gives its name, which lasts as long as `device`. */
pumice_status pumice_device_name(const pumice_device* device, const char** name);

/** Whether `operation` takes tensors of `dtype` there. With a null one, whether any computes with it. */
pumice_status pumice_device_supports(const pumice_device* device, const char* operation, pumice_dtype dtype,
                                     bool* supported);

/** What a device may have, from PUMICE_FLOAT16_MATRIX_UNITS to PUMICE_UNIFIED_MEMORY. */
typedef int32_t pumice_fast_path;
enum {
  PUMICE_FLOAT16_MATRIX_UNITS = 0,
  PUMICE_BFLOAT16_MATRIX_UNITS = 1,
  PUMICE_NARROW_STORAGE = 2, /**< 8- and 16-bit elements are written without atomics. */
  PUMICE_UNIFIED_MEMORY = 3
};

/** Whether kernels there take a fast path. */
pumice_status pumice_device_has(const pumice_device* device, pumice_fast_path path, bool* has);

/* Graphs. */

/** Operations on tensors of fixed shapes. Adding one computes nothing. */
typedef struct pumice_graph pumice_graph;
/** A value in a graph, which owns it. */
typedef struct pumice_tensor pumice_tensor;

/** Starts an empty graph, whose programs will run on `device`. */
pumice_status pumice_graph_create(const pumice_device* device, pumice_graph** graph);
/** Frees it with its tensors. Its programs keep working. */
void pumice_graph_destroy(pumice_graph* graph);

/** A row-major array, with sizes from 1 and at most 8 dimensions. */
typedef struct pumice_layout {
  pumice_dtype dtype;
  size_t rank;
  const int64_t* shape;
} pumice_layout;

/** Adds an input. Programs take their inputs in the order of these calls. */
pumice_status pumice_graph_input(pumice_graph* graph, pumice_layout layout, const pumice_tensor** tensor);
/** Adds a constant, such as a weight. It copies `data`, which is `size` bytes. */
pumice_status pumice_graph_constant(pumice_graph* graph, pumice_layout layout, const void* data, size_t size,
                                    const pumice_tensor** tensor);
/** Gives its dtype and its shape, which lasts as long as the graph. */
pumice_status pumice_tensor_layout(const pumice_tensor* tensor, pumice_layout* layout);

/** A named number, or list of numbers. */
typedef struct pumice_option {
  const char* name;
  const double* values;
  size_t count;
} pumice_option;

/** Adds any operation, and gives as many of its results as there is room for. An optional operand may be
 * null, or be left off the end. */
pumice_status pumice_graph_call(pumice_graph* graph, const char* operation,
                                const pumice_tensor* const* operands, size_t operand_count,
                                const pumice_option* options, size_t option_count,
                                const pumice_tensor** results, size_t result_count);

/** Lists the operations, each as "softmax(input; dim)". Null past the last operation. */
const char* pumice_operation_signature(size_t index);

/** Adds a function in the Tile language, and gives as many of its outputs as there is room for. */
pumice_status pumice_graph_tile(pumice_graph* graph, const char* source, const pumice_tensor* const* inputs,
                                size_t input_count, const pumice_tensor** outputs, size_t output_count);
/** Gives a gradient for each input, from one for each output, where null stands for zero. Those that no
 * program's output needs cost nothing. */
pumice_status pumice_graph_tile_gradients(pumice_graph* graph, const char* source,
                                          const pumice_tensor* const* inputs, size_t input_count,
                                          const pumice_tensor* const* output_gradients, size_t output_count,
                                          const pumice_tensor** input_gradients);

/* Programs. */

/** A compiled graph, with its constants on the device. */
typedef struct pumice_program pumice_program;

/** Plans and compiles what `outputs` need. Whatever depends only on constants is computed now. */
pumice_status pumice_graph_compile(pumice_graph* graph, const pumice_tensor* const* outputs,
                                   size_t output_count, pumice_program** program);
/** No command buffer that it was recorded into may still be running. */
void pumice_program_destroy(pumice_program* program);

/** Of the tensors in a buffer, in bytes. */
enum { PUMICE_ALIGNMENT = 32 };

/** Where a row-major tensor is: in the host's memory, or else in a buffer.
 *
 * A buffer is from pumice_memory_binding, or is one of an adopted device's with
 * VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT. The address at `offset` is a multiple of
 * PUMICE_ALIGNMENT, and `size` covers the tensor rounded up to one. */
typedef struct pumice_binding {
  void* host;
  struct VkBuffer_T* buffer;
  uint64_t offset;
  uint64_t size;
} pumice_binding;

/** Runs it once. `bindings` are the inputs and then the outputs. No output may overlap another binding.
 * Returns when the outputs are written. */
pumice_status pumice_program_run(const pumice_program* program, const pumice_binding* bindings, size_t count);

/** Gives the bytes of scratch that each recording needs. */
pumice_status pumice_program_scratch_size(const pumice_program* program, uint64_t* size);

/** Records the same work, from buffers only, and does not allocate, submit or wait.
 *
 * `scratch` also needs VK_BUFFER_USAGE_TRANSFER_DST_BIT. It holds this recording's arguments, temporaries and
 * error, so each frame in flight has its own. The commands begin and end with a barrier for the compute and
 * transfer stages, and change the bound compute pipeline and its push constants. */
pumice_status pumice_program_record(const pumice_program* program, struct VkCommandBuffer_T* commands,
                                    const pumice_binding* bindings, size_t count, pumice_binding scratch);

/** Once recorded work has run, the first four bytes of its scratch are zero, or else an error. This explains
 * them. */
pumice_status pumice_program_status(const pumice_program* program, uint32_t first_word);

/** Queues the same work as pumice_program_run, from buffers only, and returns without waiting for it. The
 * first call allocates scratch, which the program keeps. Destroying the program waits for the work. */
pumice_status pumice_program_submit(const pumice_program* program, const pumice_binding* bindings,
                                    size_t count);
/** Waits for what was submitted, and reports any error that it has met since the last such call. */
pumice_status pumice_program_finish(const pumice_program* program);

/* Sharing with Direct3D 12, or with another user of the same GPU on Linux. */

/** Opens the GPU that another API has, whatever the settings choose, with a queue of its own. `luid` points
 * to a LUID. PUMICE_UNSUPPORTED means that no Vulkan driver has that GPU. */
pumice_status pumice_device_open_luid(const void* luid, pumice_device** device);
/** As pumice_device_open_luid, by the two UUIDs of VkPhysicalDeviceIDProperties, which have 16 bytes each. */
pumice_status pumice_device_open_uuid(const uint8_t* device_uuid, const uint8_t* driver_uuid,
                                      pumice_device** device);

/** What a handle refers to, from PUMICE_D3D12_RESOURCE to PUMICE_TIMELINE_FD. */
typedef int32_t pumice_handle_type;
enum {
  /* From ID3D12Device::CreateSharedHandle. */
  PUMICE_D3D12_RESOURCE = 1, /**< A committed buffer. */
  PUMICE_D3D12_HEAP = 2,
  PUMICE_D3D12_FENCE = 3,
  /* File descriptors. */
  PUMICE_MEMORY_FD = 4, /**< An opaque one, from vkGetMemoryFdKHR. */
  PUMICE_DMA_BUF = 5,
  PUMICE_TIMELINE_FD = 6 /**< An opaque one, from vkGetSemaphoreFdKHR for a timeline semaphore. */
};

/** Another API's handle. It stays yours, whether or not an import succeeds, and you may close it as soon as
 * that returns. If the device cannot import its type, the status is PUMICE_UNSUPPORTED, and the message names
 * what is missing. */
typedef struct pumice_handle {
  pumice_handle_type type;
  void* win32; /**< A HANDLE, for Direct3D's types. */
  int fd;      /**< For the others. */
} pumice_handle;

/** Memory that another API has shared. */
typedef struct pumice_shared_memory {
  pumice_handle handle;
  /** Exactly a resource's Width, a heap's SizeInBytes, or an allocation's size. */
  uint64_t size;
  /** For PUMICE_MEMORY_FD, as it was allocated. A dedicated allocation's buffer must be of `size` bytes, and
   * exclusive, with just the usages STORAGE_BUFFER, SHADER_DEVICE_ADDRESS, TRANSFER_SRC and TRANSFER_DST. */
  uint32_t memory_type;
  bool is_dedicated;
} pumice_shared_memory;

/** Shared memory, once it is imported. */
typedef struct pumice_memory pumice_memory;

/** Imports it with no copy. Import each piece of memory only once. */
pumice_status pumice_memory_import(const pumice_device* device, const pumice_shared_memory* shared,
                                   pumice_memory** memory);
/** Waits for the device's work. */
void pumice_memory_destroy(pumice_memory* memory);

/** A binding in a buffer, for programs of the same device, which lasts as long as `memory`. Running or
 * submitting takes over just these bytes and gives them back, so you may use the rest meanwhile. Recording
 * leaves that to you. */
pumice_status pumice_memory_binding(const pumice_memory* memory, uint64_t offset, uint64_t size,
                                    pumice_binding* binding);

/** A count that only grows. Threads may share it. */
typedef struct pumice_fence pumice_fence;

/** Imports a PUMICE_D3D12_FENCE or a PUMICE_TIMELINE_FD. */
pumice_status pumice_fence_import(const pumice_device* device, const pumice_handle* handle,
                                  pumice_fence** fence);
/** Waits for the device's work. */
void pumice_fence_destroy(pumice_fence* fence);

/** As ID3D12CommandQueue's Wait, for the queue of the fence's device. It returns at once.
 *
 * What you run or submit after a wait starts once the fence has reached `value`. Queue your own signal first,
 * because any later call may have to wait for the device. */
pumice_status pumice_queue_wait(pumice_fence* fence, uint64_t value);
/** As ID3D12CommandQueue's Signal: raises the fence to `value`, once all that was submitted before has run.
 * If the call fails, no signal will come, so queue your own wait only after it. */
pumice_status pumice_queue_signal(pumice_fence* fence, uint64_t value);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-use-using, readability-identifier-naming, performance-enum-size) */

#endif
