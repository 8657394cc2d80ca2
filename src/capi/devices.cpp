#include "devices/devices.h"

#include "capi/call.h"
#include "capi/handles.h"
#include "vulkan/device/application.h"
#include "vulkan/device/device.h"

using namespace pumice;
using capi::answer;
using capi::given;

pumice_status pumice_device_count(uint32_t* count) {
  return answer([&] { given(count, "the count") = static_cast<uint32_t>(devices::in_use().size()); });
}

pumice_status pumice_device_open(uint32_t index, pumice_device** device) {
  return answer([&] {
    pumice_device*& result = given(device, "the place for the device");
    runtime::Stream& stream = devices::stream(static_cast<int>(std::min<uint32_t>(index, INT32_MAX)));
    // The process owns it.
    result = new pumice_device{{std::shared_ptr<void>(), &stream}};
  });
}

pumice_status pumice_vulkan_features(VkInstance_T* instance, VkPhysicalDevice_T* physical_device,
                                     VkPhysicalDeviceFeatures* features,
                                     VkPhysicalDeviceVulkan11Features* features11,
                                     VkPhysicalDeviceVulkan12Features* features12,
                                     pumice_extensions* extensions) {
  return answer([&] {
    thread_local vulkan::Extras extras;
    pumice_extensions& result = given(extensions, "the place for the extensions");
    extras = vulkan::ask_for_features(
        &given(instance, "the instance"), &given(physical_device, "the physical device"),
        {given(features, "features"), given(features11, "features11"), given(features12, "features12")});
    result = {static_cast<uint32_t>(extras.extensions.size()), extras.extensions.data(),
              extras.features.get()};
  });
}

pumice_status pumice_device_adopt(const pumice_vulkan* vulkan, pumice_device** device) {
  return answer([&] {
    const pumice_vulkan& own = given(vulkan, "the description of the device");
    pumice_device*& result = given(device, "the place for the device");
    const vulkan::Adapter adapter = vulkan::adopt(
        {&given(own.instance, "the instance"), &given(own.physical_device, "the physical device"),
         &given(own.device, "the device"), &given(own.queue, "the queue"), own.queue_family},
        given(own.created_with, "created_with"));
    result = new pumice_device{devices::make_stream(adapter)};
  });
}

void pumice_device_destroy(pumice_device* device) { capi::destroy(device); }

pumice_status pumice_device_name(const pumice_device* device, const char** name) {
  return answer([&] {
    given(name, "the place for the name") = given(device, "the device").stream->capabilities().name.c_str();
  });
}

pumice_status pumice_device_supports(const pumice_device* device, const char* operation, pumice_dtype dtype,
                                     bool* supported) {
  return answer([&] {
    const runtime::Stream& stream = *given(device, "the device").stream;
    const capi::Operation* const found = capi::find_operation(operation != nullptr ? operation : "add");
    given(supported, "the place for the answer") =
        found != nullptr && capi::takes(found->types, capi::dtype_from(dtype), stream);
  });
}

pumice_status pumice_device_has(const pumice_device* device, pumice_fast_path path, bool* has) {
  return answer([&] {
    const runtime::Stream& stream = *given(device, "the device").stream;
    const auto* const gpu = dynamic_cast<const vulkan::Device*>(&stream.device());
    const bool has_units = gpu != nullptr && gpu->traits().fast_matrix_units;
    const std::array paths{
        has_units && gpu->traits().float16_matrix, has_units && gpu->traits().bfloat16_matrix,
        stream.capabilities().writes_narrow_elements_whole, stream.capabilities().unified_memory};
    // One that a later release names is one that this release lacks.
    given(has, "the place for the answer") = path >= 0 && path < std::ssize(paths) && paths[path];
  });
}
