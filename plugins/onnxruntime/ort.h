#pragma once

// The library is not linked to ONNX Runtime, which hands over its functions when it loads the library.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <optional>

#include "base/check.h"
#include "ops/elementwise/float8.h"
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

/// A type of 8 bits or fewer that kernels lack. Within a subgraph, each of its codes has a byte.
struct Coding {
  int bits;
  DType holder;
  /// Nothing for integers.
  std::optional<ops::Float8> format;

  bool operator==(const Coding&) const = default;
};

inline std::optional<Coding> coding_of(ONNXTensorElementDataType type) {
  using enum ops::Float8;
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN: return Coding{8, DType::U8, E4M3};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FNUZ: return Coding{8, DType::U8, E4M3UnsignedZero};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2: return Coding{8, DType::U8, E5M2};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2FNUZ: return Coding{8, DType::U8, E5M2UnsignedZero};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1: return Coding{4, DType::U8, E2M1};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4: return Coding{4, DType::U8};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4: return Coding{4, DType::I8};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2: return Coding{2, DType::U8};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2: return Coding{2, DType::I8};
    default: return std::nullopt;
  }
}

/// For a coded type, what holds it. Throws Unsupported for any other that the core lacks.
inline DType dtype_of(ONNXTensorElementDataType type) {
  if (const std::optional<Coding> coding = coding_of(type)) return coding->holder;
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL: return DType::Bool;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return DType::U8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return DType::I8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16: return DType::I16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return DType::I32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return DType::I64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16: return DType::U16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32: return DType::U32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64: return DType::U64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return DType::F16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return DType::BF16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return DType::F32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return DType::F64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING: fail<Unsupported>("it works on strings");
    default: fail<Unsupported>("Pumice has no dtype for ONNX's element type {}", static_cast<int>(type));
  }
}

/// The bits of each element, if several share a byte.
inline std::optional<int> packed_bits(Ort::ConstValue tensor) {
  const std::optional<Coding> coding = coding_of(tensor.GetTensorTypeAndShapeInfo().GetElementType());
  return coding && coding->bits < 8 ? std::optional(coding->bits) : std::nullopt;
}

inline Dims shape_of(Ort::ConstValue tensor) { return Dims(tensor.GetTensorTypeAndShapeInfo().GetShape()); }

/// The dtype and shape of a tensor, with no storage. One whose elements share bytes is a vector of those.
inline View layout_of(Ort::ConstValue tensor) {
  const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
  const ONNXTensorElementDataType type = info.GetElementType();
  const Dims shape(info.GetShape());
  const std::optional<Coding> coding = coding_of(type);
  return View::contiguous(
      nullptr, dtype_of(type),
      coding && coding->bits < 8 ? Dims{ceil_div(shape.product(), 8 / coding->bits)} : shape);
}

/// The contents of a tensor that is in the host's memory.
inline std::span<const std::byte> bytes_of(Ort::ConstValue tensor) {
  return {static_cast<const std::byte*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

}  // namespace pumice::onnx
