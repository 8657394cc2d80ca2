#include "vulkan/kernels/matmul/loader.h"

#include "vulkan/kernels/common/glsl_types.h"
#include "vulkan/kernels/common/port_code.h"

namespace pumice::vulkan {
namespace {

using graph::Op;
using graph::Port;
using graph::ValueId;

constexpr int64_t kWidestLoadBytes = 16;

/// The read whose value `operand` yields, as it is or through casts. None if it does more than that.
std::optional<ValueId> source_of(const Port& operand) {
  ValueId value = operand.yields.front();
  while (operand.code[value].op == Op::Cast) value = operand.code[value].operands[0];
  const graph::Instruction& source = operand.code[value];
  const bool is_plain =
      source.op == Op::Read && operand.accesses[source.immediate].range.size() > 0 && !operand.has_effect();
  return is_plain ? std::optional(value) : std::nullopt;
}

/// GLSL for `value`, which is `source` or a cast of it, from the source's `bits`.
std::string decoded(const Port& operand, ValueId source, ValueId value) {
  const graph::Instruction& instruction = operand.code[value];
  const GlslType& type = glsl_type(instruction.type);
  if (value == source) return substitute(type.decode, "bits");
  return "(" + substitute(type.convert, decoded(operand, source, instruction.operands[0])) + ")";
}

/// Writes `request`, which starts the load of `width` elements at once and keeps their `bytes` as they are.
void write_request(KernelWriter& out, const std::string& name, int64_t bytes, int64_t width) {
  const bool is_long = bytes == 8;
  const int64_t words = is_long ? width : ceil_div(bytes * width, 4);
  const std::string bits = is_long ? "uint64_t" : "uint";
  out.define(name + "_Bits", bits);
  out.define(name + "_STORED_PACK", width / words);
  out.define(name + "_Piece",
             words == 1 ? bits + "[1]" : fmt::format("{}vec{}", is_long ? "u64" : "u", words));
  out.line("{0}_Piece {0}_request({0}_Cursor at, out bool inside) {{", name);
  out.line("  return {0}_Piece(load{1}{2}({0}_locate(at, inside)));\n}}", name, 8 * bytes * width / words,
           words == 1 ? "" : fmt::format("x{}", words));
}

/// The same for a port that computes its elements, and so has to wait for what it reads.
void write_computed_request(KernelWriter& out, const std::string& name, DType type) {
  const std::string bits = size_of(type) == 8 ? "uint64_t" : "uint";
  out.define(name + "_Bits", bits);
  out.define(name + "_STORED_PACK", 1);
  out.define(name + "_Piece", bits + "[1]");
  out.line("{0}_Piece {0}_request({0}_Cursor at, out bool inside) {{", name);
  out.line("  inside = true;\n  return {}_Piece({});\n}}", name,
           substitute(glsl_type(type).encode, name + "_load(at)"));
}

/// Writes the port, and how its stored bits become a value (`decode`) or bits of `type` (`recode`). Returns
/// the elements of a load, which are at most `most_width`.
int64_t write_source(KernelWriter& out, const std::string& name, const Port& operand, DType type,
                     int64_t most_width) {
  const ValueId yielded = operand.yields.front();
  const std::optional<ValueId> source = source_of(operand);
  const DType stored = source ? operand.code[*source].type : arithmetic_type(operand.code[yielded].type);
  int64_t width = 1;
  if (source) {
    const int64_t widest = std::clamp<int64_t>(kWidestLoadBytes / size_of(stored), 4, most_width);
    width = write_locator(out, name, operand, *source, runs_along_depth(operand) ? kDepth : kRow, widest);
    write_request(out, name, size_of(stored), width);
  } else {
    write_port(out, name, operand);
    write_computed_request(out, name, stored);
  }

  const std::string value =
      source ? decoded(operand, *source, yielded) : substitute(glsl_type(stored).decode, "bits");
  const bool is_stored_so = source == yielded && stored == type;
  // Encoding a float rounds it, so a last cast need not.
  const std::string unrounded =
      source && source != yielded && is_float(type)
          ? fmt::format("float({})", decoded(operand, *source, operand.code[yielded].operands[0]))
          : value;
  out.define(name + "_IS_STORED_SO", is_stored_so);
  out.define(name + "_decode(bits)", value);
  out.define(name + "_recode(bits)",
             fmt::format("({})", is_stored_so ? "bits" : substitute(glsl_type(type).encode, unrounded)));
  return width;
}

/// How threads share a block. The fields are loader.glsl's.
struct Sharing {
  int64_t width;
  int64_t run;
  int64_t pack;
  bool lanes_along_k;
};

/// Of the block's depth, a run and a load's, the longest whose elements are always evenly spaced.
int64_t even_length(const Port& operand, const OperandBlock& block, const Sharing& sharing) {
  const Indexing indexing(operand);
  for (const int64_t length : {block.depth, sharing.run}) {
    if (indexing.has_vectors(kDepth, static_cast<int>(length))) return length;
  }
  return runs_along_depth(operand) ? sharing.width : 1;
}

void describe_block(KernelWriter& out, const std::string& name, const Port& operand,
                    const OperandBlock& block) {
  out.define(name + "_TILE", block.rows);
  out.define(name + "_STEP", block.depth);
  out.define(name + "_ALONG_K", runs_along_depth(operand));
  out.uint_argument(name + "_depth", operand.axis_size(kDepth));
}

void write_loader(KernelWriter& out, const std::string& name, const Port& operand, const OperandBlock& block,
                  const Sharing& sharing) {
  describe_block(out, name, operand, block);
  out.define(name + "_WHOLE_STEPS", operand.axis_size(kDepth) % block.depth == 0);
  out.define(name + "_WIDTH", sharing.width);
  out.define(name + "_RUN", sharing.run);
  out.define(name + "_EVEN", even_length(operand, block, sharing));
  out.define(name + "_PACK", sharing.pack);
  out.define(name + "_LANES_ALONG_K", sharing.lanes_along_k);
  out.include("matmul/loader.glsl", name);
}

/// Writes what workgroup_operand.glsl needs to load `operand` as a tensor, if it is plain aligned memory.
bool write_tensor(KernelWriter& out, const std::string& name, const Port& operand,
                  const OperandBlock& block) {
  const ValueId yielded = operand.yields.front();
  const size_t access = operand.code[yielded].immediate;
  if (source_of(operand) != yielded || operand.accesses[access].roams) return false;
  const Indexing indexing(operand);
  const auto [inner, outer] = runs_along_depth(operand) ? std::pair(kDepth, kRow) : std::pair(kRow, kDepth);
  const int64_t line = indexing.lane_stride(access, outer);
  if (!indexing.is_flat(inner) || !indexing.is_flat(outer) || line < operand.axis_size(inner) ||
      !indexing.is_aligned(access, inner, static_cast<int>(kWidestLoadBytes / size_of(block.type))) ||
      indexing.offset_type() != DType::I32) {
    return false;
  }
  write_locator(out, name, operand, yielded, inner, 1);
  describe_block(out, name, operand, block);
  out.define(name + "_IS_RAGGED",
             operand.axis_size(kRow) % block.rows != 0 || operand.axis_size(kDepth) % block.depth != 0);
  out.uint_argument(name + "_line", line);
  return true;
}

}  // namespace

bool runs_along_depth(const Port& operand) { return Indexing(operand).faster_axis(kRow, kDepth) == kDepth; }

bool loads_plain_vectors(const Port& operand) {
  KernelWriter unused("");
  return Indexing(operand).is_flat(kDepth) && std::ranges::none_of(operand.accesses, &graph::Access::roams) &&
         write_source(unused, {}, operand, operand_type(operand), Indexing::kVectorWidth) > 1;
}

DType operand_type(const Port& operand) {
  const graph::Instruction& yielded = operand.code[operand.yields.front()];
  return yielded.op == Op::Read || yielded.op == Op::Cast ? yielded.type : arithmetic_type(yielded.type);
}

void write_staged_loader(KernelWriter& out, const std::string& name, const Port& operand,
                         const OperandBlock& block) {
  const bool along_depth = runs_along_depth(operand);
  const int64_t pack = ceil_div(4, size_of(block.type));
  const int64_t width = write_source(out, name, operand, block.type, along_depth ? 4 * pack : 4);
  write_loader(out, name, operand, block,
               {width, std::max(along_depth ? width : 1, pack), pack, along_depth});
  out.define(name + "_Word", pack > 1 ? "uint" : glsl_type(block.type).scalar);
  out.define(name + "_Word4", pack > 1 ? "uvec4" : glsl_vector(block.type));
  out.include("matmul/staged_block.glsl", name);
}

void write_matrix_loader(KernelWriter& out, const std::string& name, const Port& operand,
                         const OperandBlock& block, int64_t threads) {
  const bool along_depth = runs_along_depth(operand);
  const bool splits = block.type == DType::F32;
  const int64_t pack = splits ? 2 : 4 / size_of(block.type);
  const int64_t share = block.rows * block.depth / threads;
  const int64_t width =
      write_source(out, name, operand, block.type, along_depth ? std::clamp<int64_t>(share, 4, 4 * pack) : 4);
  // A thread that transposes takes as much of K as it can, for wide writes to shared memory.
  const int64_t run = along_depth ? width : width == 1 ? 4 : std::min(share / width, 4 * pack);
  write_loader(out, name, operand, block, {width, std::max(run, pack), pack, along_depth || width > 1});
  out.define(name + "_PITCH", matrix_pitch(block));
  out.define(name + "_SPLITS", splits);
  out.include("matmul/matrix_block.glsl", name);
}

void write_workgroup_loader(KernelWriter& out, const std::string& name, const Port& operand,
                            const OperandBlock& block, bool is_left, const Traits& device) {
  const bool is_tensor = !device.imitates_workgroups && write_tensor(out, name, operand, block);
  if (!is_tensor)
    write_matrix_loader(out, name, operand, block,
                        device.imitates_workgroups ? device.subgroup_size : kWorkgroupThreads);
  out.define(name + "_IS_TENSOR", is_tensor);
  out.define(name + "_IS_LEFT", is_left);
  out.include("matmul/workgroup_operand.glsl", name);
}

}  // namespace pumice::vulkan
