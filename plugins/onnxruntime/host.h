#pragma once

#include <vector>

#include "ort.h"

/// Shapes, and the arithmetic that models do on them, stay on the host, so that no run waits for the device
/// to learn a size. They are views like any other, and the same expressions compute them.
namespace pumice::onnx {

/// Enough for the pads of a tensor of any rank. Whatever is larger is no shape.
inline constexpr int64_t kMostHostElements = 32;

bool is_on_host(const View& view);

/// A new contiguous tensor on the host, which holds `contents`, or else zeros.
View host_tensor(DType dtype, const Dims& shape, std::span<const std::byte> contents = {});

/// One number, with so many dimensions.
View host_number(DType dtype, Scalar value, int rank = 0);

/// The same elements on the device. A storage on the host is uploaded once, and must not change afterwards.
View on_device(Stream& stream, View view);

/// In row-major order. Waits for the device, unless the view is on the host.
std::vector<Scalar> elements_of(Stream& stream, const View& view);
/// The element at a row-major position of a view on the host.
Scalar host_element(const View& view, int64_t position = 0);

/// Does what a Map would, for a port whose views are all on the host. Throws BadIndex at once.
void evaluate_on_host(const graph::Port& port);

}  // namespace pumice::onnx
