#pragma once

// The library is not linked to ONNX Runtime, which hands over its functions when it loads the library.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <optional>

#include "base/check.h"
#include "ops/map.h"
#include "runtime/stream.h"

/// The execution provider for ONNX Runtime. This header converts between its types and the core's.
namespace pumice::onnx {

using graph::Expression;
using graph::Value;
using graph::View;
using runtime::Stream;

inline constexpr const char* kProviderName = "PumiceExecutionProvider";

/// Runs `body`, and turns whatever it throws into a status.
template <class Body>
OrtStatus* guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const InvalidArgument& error) {
    return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const BadIndex& error) {
    return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    // Not ORT_EP_FAIL, after which Python would move the session to the CPU for good.
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

/// Throws Unsupported for a type that the core lacks.
inline DType dtype_of(ONNXTensorElementDataType type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL: return DType::Bool;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return DType::U8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return DType::I8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16: return DType::I16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return DType::I32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return DType::I64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return DType::F16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return DType::BF16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return DType::F32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return DType::F64;
    default: fail<Unsupported>("Pumice has no dtype for ONNX's element type {}", static_cast<int>(type));
  }
}

inline bool is_nibble(ONNXTensorElementDataType type) {
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 || type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4;
}

inline DType holder_of_nibbles(ONNXTensorElementDataType type) {
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 ? DType::I8 : DType::U8;
}

/// The dtype and shape of a tensor, with no storage. One of 4-bit integers is a vector of bytes.
inline View layout_of(Ort::ConstValue tensor) {
  const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
  const ONNXTensorElementDataType type = info.GetElementType();
  const Dims shape(info.GetShape());
  if (is_nibble(type))
    return View::contiguous(nullptr, holder_of_nibbles(type), {ceil_div(shape.product(), 2)});
  return View::contiguous(nullptr, dtype_of(type), shape);
}

/// The contents of a tensor that is in the host's memory.
inline std::span<const std::byte> bytes_of(Ort::ConstValue tensor) {
  return {static_cast<const std::byte*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

}  // namespace pumice::onnx
