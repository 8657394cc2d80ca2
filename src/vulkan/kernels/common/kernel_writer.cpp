#include "vulkan/kernels/common/kernel_writer.h"

#include <algorithm>
#include <unordered_map>

#include "vulkan/kernels/common/glsl_types.h"

namespace pumice::vulkan {

std::string_view glsl_file(std::string_view path) {
  static const std::unordered_map<std::string_view, std::string_view> files{
#include <glsl_files.inc>
  };
  return files.at(path);
}

bool KernelWriter::is_declared(const std::string& name) const {
  return std::ranges::find(dispatch_.arguments, name, &Argument::name) != dispatch_.arguments.end();
}

std::string KernelWriter::declare(Argument argument) {
  std::string glsl = "args." + argument.name;
  if (!is_declared(argument.name)) dispatch_.arguments.push_back(std::move(argument));
  return glsl;
}

std::string KernelWriter::uint_argument(std::string name, int64_t value) {
  return index_argument(std::move(name), value, DType::I32);
}

std::string KernelWriter::index_argument(std::string name, int64_t value, DType type) {
  return declare(
      {std::move(name), glsl_unsigned(type), size_of(type), Literal{static_cast<uint64_t>(value)}});
}

std::string KernelWriter::scalar_argument(std::string name, DType type, size_t window_index) {
  return declare({std::move(name), glsl_type(type).scalar, size_of(type), WindowScalar{window_index}});
}

std::string KernelWriter::address_argument(std::string name, const backend::Use& use) {
  if (!is_declared(name)) dispatch_.uses.push_back(use);
  return declare({std::move(name), "uint64_t", 8, Address{dispatch_.uses.size() - 1}});
}

std::string KernelWriter::fault_flag_argument() {
  return declare({"fault_flag", "uint64_t", 8, FaultFlagAddress{}});
}

void KernelWriter::include(std::string_view path, std::string_view prefix) {
  std::string_view text = glsl_file(path);
  for (size_t mark = text.find('$'); mark != std::string_view::npos; mark = text.find('$')) {
    dispatch_.body.append(text.substr(0, mark)).append(prefix);
    text.remove_prefix(mark + 1);
  }
  dispatch_.body.append(text);
}

Dispatch KernelWriter::finish(int64_t groups) {
  dispatch_.groups = groups;
  return std::move(dispatch_);
}

}  // namespace pumice::vulkan
