#pragma once

#include <mutex>

#include "base/interruption.h"
#include "ort.h"

/// ONNX Runtime's tensors on a device. Their data pointers are the runtime's invented addresses.
namespace pumice::onnx {

/// Sets Pumice's memory apart from that which another provider has on the same card. It spells "PUM".
inline constexpr uint32_t kVendorId = 0x50554d;

Ort::MemoryInfo memory_info_of(int device);

/// A tensor in the memory of the device that `stream` belongs to.
View view_of(Stream& stream, Ort::ConstValue tensor);
/// A copy of a tensor that is on the host.
View uploaded(Stream& stream, Ort::ConstValue tensor);
/// Either of those. ONNX Runtime leaves a CPU node's result on the host, even after its own MemcpyFromHost.
View input_view(Stream& stream, Ort::ConstValue tensor);
/// The elements of `tensor`, with a byte each at least. `stored` is what one of those three gave for it.
View unpacked(Stream& stream, Ort::ConstValue tensor, View stored);
/// ONNX Runtime's tensor for one of a subgraph's outputs. It is made at the first call, unless it was bound.
View output_view(Stream& stream, Ort::KernelContext context, size_t index, const Dims& shape);

/// Sole use of a device. A bad index is then reported to the run that met it, and since runs do not
/// interleave, each finds the plans of the last.
class Turn {
 public:
  explicit Turn(int device);

 private:
  std::scoped_lock<std::mutex> lock_;
  /// Python's check takes the interpreter's lock, whose holder may be waiting for its own turn.
  Uninterrupted uninterrupted_;
};

class Allocator : public OrtAllocator {
 public:
  explicit Allocator(int device);

 private:
  /// Null if there is no room.
  void* allocate(size_t bytes) noexcept;

  int device_;
  Ort::MemoryInfo info_;
};

/// Copies tensors to, from and between devices. It has no state, so one serves all.
OrtDataTransferImpl& data_transfer();

}  // namespace pumice::onnx
