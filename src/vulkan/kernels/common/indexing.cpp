#include "vulkan/kernels/common/indexing.h"

#include <bit>

#include "vulkan/kernels/common/glsl_types.h"

namespace pumice::vulkan {
namespace {

/// GLSL for `index / divisor` as a multiply and a shift, exact for indices below 2^31 and divisors from 2.
std::string fast_quotient(KernelWriter& out, const std::string& name, int64_t divisor) {
  const int shift = 63 - std::countl_zero(static_cast<uint64_t>(divisor - 1));
  const int64_t multiplier = ceil_div(int64_t{1} << (32 + shift), divisor);
  const std::string multiplier_glsl = out.uint_argument(name + "_multiplier", multiplier);
  return fmt::format("wide_product(index, {}).y >> {}", multiplier_glsl,
                     out.uint_argument(name + "_shift", shift));
}

}  // namespace

Indexing::Indexing(const graph::Port& port) : port_(port), axes_(port.axis_ranks.size()) {
  for (int axis = 0; axis < port.axis_ranks.size(); ++axis) {
    offset_type_ = std::max(offset_type_, graph::index_type(port.axis_size(axis)));
    std::vector<Run>& runs = axes_[axis];
    for (int dim = port.first_dim(axis + 1) - 1; dim >= port.first_dim(axis); --dim) {
      if (port.shape[dim] <= 1) continue;
      Run run{port.shape[dim], {}};
      for (const graph::Access& access : port.accesses) run.strides.push_back(access.view.strides[dim]);
      const auto continues = [&](int64_t inner, int64_t outer) { return outer == inner * runs.back().size; };
      if (!runs.empty() && std::ranges::equal(runs.back().strides, run.strides, continues)) {
        runs.back().size *= run.size;
      } else {
        runs.push_back(std::move(run));
      }
    }
  }
  for (size_t access = 0; access < port.accesses.size(); ++access) {
    const graph::Access& reached = port.accesses[access];
    offset_type_ = std::max(
        offset_type_, reached.view.storage ? graph::index_type(reached.range.size()) : reached.view.dtype);
    const auto twin =
        std::ranges::find_if(fields_, [&](size_t field) { return move_together(field, access); });
    field_of_.push_back(twin != fields_.end() ? *twin : fields_.emplace_back(access));
  }
}

int64_t Indexing::start(size_t access) const {
  const graph::Access& found = port_.accesses[access];
  return found.view.offset - found.range.begin / size_of(found.view.dtype);
}

bool Indexing::move_together(size_t first, size_t second) const {
  const auto same = [&](const Run& run) { return run.strides[first] == run.strides[second]; };
  return start(first) == start(second) &&
         std::ranges::all_of(axes_, [&](const auto& runs) { return std::ranges::all_of(runs, same); });
}

int Indexing::faster_axis(int first, int second) const {
  // The main view is the last one in memory that moves along both: a store's output, a load's operand.
  for (size_t access = port_.accesses.size(); access-- > 0;) {
    if (!port_.accesses[access].view.storage) continue;
    if (lane_stride(access, first) == 0 || lane_stride(access, second) == 0) continue;
    // A short stride counts for most, but a run of three taps cannot fill a cache line.
    const auto locality = [&](int axis) {
      const auto stride = static_cast<double>(lane_stride(access, axis));
      return static_cast<double>(std::min<int64_t>(axes_[axis].front().size, 32)) / (stride * stride);
    };
    return locality(first) > locality(second) ? first : second;
  }
  return axes_[second].empty() ? first : second;
}

bool Indexing::has_vectors(int axis, int width) const {
  return !axes_[axis].empty() && axes_[axis].front().size % width == 0;
}

int64_t Indexing::lane_stride(size_t access, int axis) const {
  return axes_[axis].empty() ? 0 : axes_[axis].front().strides[access];
}

bool Indexing::is_aligned(size_t access, int axis, int width) const {
  if (lane_stride(access, axis) != 1 || port_.accesses[access].view.offset % width != 0) return false;
  for (const std::vector<Run>& runs : axes_) {
    for (const Run& run : runs) {
      if (&run != &axes_[axis].front() && run.strides[access] % width != 0) return false;
    }
  }
  return true;
}

std::string Indexing::offset(size_t access) const { return fmt::format("at.view{}", field_of_[access]); }

void Indexing::write_axis(KernelWriter& out, std::string_view name, size_t axis, int64_t least_runs) const {
  const bool is_general = least_runs > 0;
  const DType type = graph::index_type(port_.axis_size(static_cast<int>(axis)));
  const std::string_view index = glsl_unsigned(type);
  out.line("{0}_Cursor {0}_axis{1}({2} index) {{", name, axis, index);
  out.line("  {}_Cursor at;", name);
  for (const size_t field : fields_) {
    const bool starts = axis == 0 && (is_general || start(field) != 0);
    out.line("  at.view{} = {};", field,
             starts ? out.index_argument(fmt::format("{}_start{}", name, field), start(field), offset_type_)
                    : "0u");
  }
  std::vector<Run> runs = axes_[axis];
  while (std::ssize(runs) < least_runs) runs.push_back({2, std::vector<int64_t>(port_.accesses.size())});
  for (size_t number = 0; number < runs.size(); ++number) {
    const std::string run = fmt::format("{}_axis{}_run{}", name, axis, number);
    if (number + 1 < runs.size()) {
      const std::string size = out.index_argument(run + "_size", runs[number].size, type);
      out.line("  {} outer{} = {};", index, number,
               type == DType::I32 ? fast_quotient(out, run, runs[number].size) : "index / " + size);
      out.line("  {0} i{1} = index - outer{1} * {2};", index, number, size);
      out.line("  index = outer{};", number);
    } else {
      out.line("  {} i{} = index;", index, number);
    }
    for (const size_t field : fields_) {
      const int64_t stride = runs[number].strides[field];
      if (stride == 0 && !is_general) continue;
      out.line("  at.view{} += i{} * {};", field, number,
               stride == 1 && !is_general
                   ? "1u"
                   : out.index_argument(fmt::format("{}_stride{}", run, field), stride, offset_type_));
    }
  }
  out.line("  return at;\n}}");
}

void Indexing::write(KernelWriter& out, std::string_view name, const Dims& least_runs) const {
  out.line("struct {}_Cursor {{", name);
  for (const size_t field : fields_) out.line("  {} view{};", glsl_unsigned(offset_type_), field);
  // GLSL has no empty structs.
  if (fields_.empty()) out.line("  uint unused;");
  out.line("}};");
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    write_axis(out, name, axis, least_runs.empty() ? 0 : least_runs[static_cast<int64_t>(axis)]);
  out.line("{0}_Cursor plus({0}_Cursor a, {0}_Cursor b) {{", name);
  for (const size_t field : fields_) out.line("  a.view{0} += b.view{0};", field);
  out.line("  return a;\n}}");
}

DType define_index(KernelWriter& out, std::string_view macro, const graph::Port& port, int axis) {
  const DType type = graph::index_type(port.axis_size(axis));
  out.define(macro, glsl_unsigned(type));
  return type;
}

}  // namespace pumice::vulkan
