#include "host.h"

#include <cmath>
#include <cstring>

#include "graph/faults.h"

namespace pumice::onnx {
namespace {

using graph::Op;

struct HostStorage final : graph::Storage {
  explicit HostStorage(int64_t size) : Storage(size), contents(size) {}

  static HostStorage& of(const View& view) { return static_cast<HostStorage&>(*view.storage); }

  std::vector<std::byte> contents;
  graph::StorageRef uploaded;
};

/// Calls `visit` with a value of the C++ type that holds `dtype`.
template <class Visit>
void with_type_of(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::Bool: return visit(bool{});
    case DType::U8: return visit(uint8_t{});
    case DType::I8: return visit(int8_t{});
    case DType::I16: return visit(int16_t{});
    case DType::I32: return visit(int32_t{});
    case DType::I64: return visit(int64_t{});
    case DType::F16: return visit(Ort::Float16_t{});
    case DType::BF16: return visit(Ort::BFloat16_t{});
    case DType::F32: return visit(float{});
    case DType::F64: return visit(double{});
    case DType::U16: return visit(uint16_t{});
    case DType::U32: return visit(uint32_t{});
    case DType::U64: return visit(uint64_t{});
    default: fail<Unsupported>("the host has no {} type", name_of(dtype));
  }
}

/// What converts to and from `T`.
template <class T>
using Number = std::conditional_t<std::is_class_v<T>, float, T>;

Scalar decode(DType dtype, const void* address) {
  Scalar result = 0;
  with_type_of(dtype, [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), address, sizeof(T));
    result = static_cast<Number<T>>(element);
  });
  return result;
}

void encode(DType dtype, Scalar value, void* address) {
  with_type_of(dtype, [&]<class T>(T /*zero*/) {
    const T element(value.as<Number<T>>());
    std::memcpy(address, &element, sizeof(T));
  });
}

Scalar rounded_to(DType dtype, Scalar value) {
  uint64_t bits = 0;
  encode(dtype, value, &bits);
  return decode(dtype, &bits);
}

int64_t offset_at(const View& view, int64_t position) {
  int64_t offset = view.offset;
  for (int dim = view.rank() - 1; dim >= 0; position /= view.shape[dim--])
    offset += position % view.shape[dim] * view.strides[dim];
  return offset;
}

std::byte* address_in(const View& view, int64_t offset) {
  return HostStorage::of(view).contents.data() + offset * size_of(view.dtype);
}

/// The rows of the operation table that shape arithmetic uses. `T` is `int64_t` or `double`.
template <class T>
Scalar operate(Op op, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (op == Op::Divide || op == Op::Modulo) {
      require(b != 0, "an integer was divided by zero");
      // The lowest integer over -1 would trap.
      if (b == -1) return op == Op::Divide ? 0 - static_cast<uint64_t>(a) : 0;
    }
    if (op == Op::Modulo) return a % b;
    if (op == Op::And) return a & b;
    if (op == Op::Or) return a | b;
    if (op == Op::Xor) return a ^ b;
    if (op == Op::ShiftRight) return a >> (b & 63);
    // These wrap, as in a kernel.
    if (op == Op::Add) return static_cast<uint64_t>(a) + static_cast<uint64_t>(b);
    if (op == Op::Subtract) return static_cast<uint64_t>(a) - static_cast<uint64_t>(b);
    if (op == Op::Multiply) return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    if (op == Op::Floor || op == Op::Ceil) return a;
  }
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::Modulo: return std::fmod(a, b);
    case Op::Maximum: return std::isnan(b) ? b : std::max(a, b);
    case Op::Minimum: return std::isnan(b) ? b : std::min(a, b);
    case Op::Negate: return -a;
    case Op::Absolute: return std::abs(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Within: return 0 <= a && a < b;
    default: fail<InternalError>("Pumice has a bug: {} is no shape arithmetic", graph::operation(op).name);
  }
}

/// The result of one instruction at one element, given the results of those before it.
Scalar execute(const graph::Port& port, const graph::Instruction& instruction, int64_t position,
               const std::vector<Scalar>& results) {
  const auto operand = [&](int number, Scalar absent = 0) {
    return instruction.operands[number] == graph::kNoValue ? absent : results[instruction.operands[number]];
  };
  if (instruction.has_access()) {
    const View& view = port.accesses[instruction.immediate].view;
    const int64_t offset = offset_at(view, position) + operand(1).as<int64_t>();
    if (instruction.op == Op::Index) return offset;
    if (!operand(0, true).as<bool>()) return 0;
    if (instruction.op == Op::Write) encode(view.dtype, operand(2), address_in(view, offset));
    return decode(view.dtype, address_in(view, offset));
  }
  switch (instruction.op) {
    case Op::Constant:
    case Op::Argument: return decode(instruction.type, &instruction.immediate);
    case Op::Cast: return operand(0);
    case Op::Select: return operand(0).as<bool>() ? operand(1) : operand(2);
    case Op::Fault:
      if (operand(0).as<bool>()) graph::raise_fault(operand(1).as<uint32_t>(), "the host");
      return 0;
    default:
      return operand(0).is_float()
                 ? operate(instruction.op, operand(0).as<double>(), operand(1).as<double>())
                 : operate(instruction.op, operand(0).as<int64_t>(), operand(1).as<int64_t>());
  }
}

}  // namespace

bool is_on_host(const View& view) { return dynamic_cast<const HostStorage*>(view.storage.get()) != nullptr; }

View host_tensor(DType dtype, const Dims& shape, std::span<const std::byte> contents) {
  auto storage = std::make_shared<HostStorage>(shape.product() * size_of(dtype));
  std::ranges::copy(contents, storage->contents.begin());
  return View::contiguous(std::move(storage), dtype, shape);
}

View host_number(DType dtype, Scalar value, int rank) {
  View view = host_tensor(dtype, Dims::filled(rank, 1));
  encode(dtype, value, address_in(view, 0));
  return view;
}

View on_device(Stream& stream, View view) {
  if (!is_on_host(view)) return view;
  HostStorage& storage = HostStorage::of(view);
  if (!storage.uploaded) {
    graph::StorageRef copy = stream.allocate(storage.bytes);
    stream.upload(storage.contents, copy, 0);
    storage.uploaded = std::move(copy);
  }
  view.storage = graph::StorageRef(storage.uploaded);
  return view;
}

Scalar host_element(const View& view, int64_t position) {
  return decode(view.dtype, address_in(view, offset_at(view, position)));
}

std::vector<Scalar> elements_of(Stream& stream, const View& view) {
  View readable = view;
  if (!is_on_host(view) && view.numel() > 0) {
    const graph::ByteRange span = view.span();
    readable.storage = std::make_shared<HostStorage>(span.size());
    readable.offset -= span.begin / size_of(view.dtype);
    stream.download(view.storage, span.begin, HostStorage::of(readable).contents);
  }
  std::vector<Scalar> elements;
  for (int64_t position = 0; position < view.numel(); ++position)
    elements.push_back(host_element(readable, position));
  return elements;
}

void evaluate_on_host(const graph::Port& port) {
  std::vector<Scalar> results;
  for (int64_t position = 0; position < port.shape.product(); ++position) {
    results.clear();
    for (const graph::Instruction& instruction : port.code)
      results.push_back(rounded_to(instruction.type, execute(port, instruction, position, results)));
  }
}

}  // namespace pumice::onnx
