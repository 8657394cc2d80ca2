#include "device_memory.h"

#include <vector>

#include "base/log.h"
#include "devices/devices.h"
#include "ops/indexing/bit_fields.h"
#include "runtime/addresses.h"

namespace pumice::onnx {
namespace {

std::mutex& mutex_of(int device) {
  static std::vector<std::mutex> mutexes(devices::in_use().size());
  return mutexes[device];
}

bool is_host_memory(const OrtMemoryDevice* memory) {
  return Ort::GetEpApi().MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU;
}

bool is_our_memory(const OrtMemoryDevice* memory) {
  return Ort::GetEpApi().MemoryDevice_GetVendorId(memory) == kVendorId;
}

/// Nothing for the host.
std::optional<int> device_of(const OrtValue* tensor) {
  const OrtMemoryDevice* const memory = Ort::GetEpApi().Value_GetMemoryDevice(tensor);
  if (is_host_memory(memory)) return std::nullopt;
  return static_cast<int>(Ort::GetEpApi().MemoryDevice_GetDeviceId(memory));
}

void upload_to(int device, void* address, std::span<const std::byte> source) {
  const auto [storage, offset] = runtime::place_at(address);
  devices::stream(device).upload(source, storage, offset);
}

void download_from(int device, const void* address, std::span<std::byte> destination) {
  const auto [storage, offset] = runtime::place_at(address);
  const Turn turn(device);
  devices::stream(device).download(storage, offset, destination);
}

void copy_tensor(Ort::ConstValue source, Ort::UnownedValue destination) {
  const size_t bytes = source.GetTensorSizeInBytes();
  require(bytes == destination.GetTensorSizeInBytes(), "a tensor of {} bytes cannot be copied to one of {}",
          bytes, destination.GetTensorSizeInBytes());
  if (bytes == 0) return;
  const void* const from = source.GetTensorRawData();
  void* const to = destination.GetTensorMutableRawData();
  const std::optional<int> sender = device_of(source);
  const std::optional<int> receiver = device_of(destination);
  if (sender && sender == receiver) {
    const runtime::Place first = runtime::place_at(from);
    const runtime::Place second = runtime::place_at(to);
    const graph::ByteRange range{first.offset, first.offset + static_cast<int64_t>(bytes)};
    devices::stream(*sender).enqueue(
        graph::make_transfer(first.storage, range, second.storage, second.offset));
  } else if (sender && receiver) {
    std::vector<std::byte> staged(bytes);
    download_from(*sender, from, staged);
    upload_to(*receiver, to, staged);
  } else if (sender) {
    download_from(*sender, from, {static_cast<std::byte*>(to), bytes});
  } else if (receiver) {
    upload_to(*receiver, to, bytes_of(source));
  }
}

}  // namespace

Ort::MemoryInfo memory_info_of(int device) {
  return {"Pumice",
          OrtMemoryInfoDeviceType_GPU,
          kVendorId,
          static_cast<uint32_t>(device),
          OrtDeviceMemoryType_DEFAULT,
          /*alignment=*/0,
          OrtDeviceAllocator};
}

View view_of(Stream& stream, Ort::ConstValue tensor) {
  View view = layout_of(tensor);
  if (view.numel() == 0) return ops::empty(stream, view.dtype, view.shape);
  auto [storage, offset] = runtime::place_at(tensor.GetTensorRawData());
  view.storage = std::move(storage);
  view.offset = offset / size_of(view.dtype);
  return view;
}

View uploaded(Stream& stream, Ort::ConstValue tensor) {
  const View layout = layout_of(tensor);
  View copy = ops::empty(stream, layout.dtype, layout.shape);
  stream.upload(bytes_of(tensor), copy.storage, 0);
  return copy;
}

View input_view(Stream& stream, Ort::ConstValue tensor) {
  return device_of(tensor) ? view_of(stream, tensor) : uploaded(stream, tensor);
}

View unpacked(Stream& stream, Ort::ConstValue tensor, View stored) {
  if (size_of(stored.dtype) > 1) return stored;
  const std::optional<int> bits = packed_bits(tensor);
  return bits ? ops::unpack_fields(stream, stored, *bits, shape_of(tensor)) : stored;
}

View output_view(Stream& stream, Ort::KernelContext context, size_t index, const Dims& shape) {
  const Ort::UnownedValue tensor = context.GetOutput(index, shape.begin(), shape.size());
  if (shape.product() > 0 && tensor.GetTensorRawData() == nullptr)
    fail<OutOfMemory>("{} has no room for an output of shape {}", stream.capabilities().name,
                      to_string(shape));
  return view_of(stream, Ort::ConstValue(tensor));
}

Turn::Turn(int device) : lock_(mutex_of(device)) {}

Allocator::Allocator(int device)
    : OrtAllocator{ORT_API_VERSION}, device_(device), info_(memory_info_of(device)) {
  Alloc = Reserve = [](OrtAllocator* self, size_t bytes) {
    return static_cast<Allocator*>(self)->allocate(bytes);
  };
  Free = [](OrtAllocator* /*self*/, void* address) {
    if (address != nullptr) runtime::retire_address(address);
  };
  Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
    return static_cast<const Allocator*>(self)->info_;
  };
}

void* Allocator::allocate(size_t bytes) noexcept {
  try {
    return runtime::invent_address({devices::stream(device_).allocate(static_cast<int64_t>(bytes)), device_});
  } catch (const std::exception& error) {
    // ONNX Runtime's allocators have no way to give a reason.
    notify("{}", error.what());
    return nullptr;
  }
}

OrtDataTransferImpl& data_transfer() {
  static OrtDataTransferImpl transfer{
      .ort_version_supported = ORT_API_VERSION,
      .Release = [](OrtDataTransferImpl* /*self*/) noexcept {},
      .CanCopy =
          // NOLINTNEXTLINE(bugprone-exception-escape): GetEpApi has already succeeded.
      [](const OrtDataTransferImpl* /*self*/, const OrtMemoryDevice* from,
         const OrtMemoryDevice* to) noexcept {
        return is_our_memory(from) ? is_our_memory(to) || is_host_memory(to)
                                   : is_our_memory(to) && is_host_memory(from);
      },
      .CopyTensors =
          [](OrtDataTransferImpl* /*self*/, const OrtValue** sources, OrtValue** destinations,
             OrtSyncStream** /*streams*/, size_t count) noexcept {
            return guarded([&] {
              for (size_t index = 0; index < count; ++index)
                copy_tensor(Ort::ConstValue(sources[index]), Ort::UnownedValue(destinations[index]));
            });
          }};
  return transfer;
}

}  // namespace pumice::onnx
