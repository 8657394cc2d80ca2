#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "vulkan/kernels/dispatch.h"

namespace pumice::vulkan {

/// The text of an embedded file, by its path under vulkan/kernels/.
std::string_view glsl_file(std::string_view path);

/// Builds a Dispatch. An argument is declared once, here, for both the host and the shader; each of
/// those calls returns the GLSL that reads it.
class KernelWriter {
 public:
  explicit KernelWriter(std::string_view family) { dispatch_.family = family; }

  std::string uint_argument(std::string name, int64_t value);
  /// An unsigned integer as wide as `type`. A negative value wraps.
  std::string index_argument(std::string name, int64_t value, DType type);
  std::string scalar_argument(std::string name, DType type, size_t window_index);
  std::string address_argument(std::string name, const backend::Use& use);
  std::string fault_flag_argument();

  template <class... Args>
  void line(fmt::format_string<Args...> text, Args&&... args) {
    fmt::format_to(std::back_inserter(dispatch_.body), text, std::forward<Args>(args)...);
    dispatch_.body += '\n';
  }
  void define(std::string_view name, std::string_view value) { line("#define {} {}", name, value); }
  void define(std::string_view name, int64_t value) { line("#define {} {}", name, value); }
  /// Appends an embedded file, with `prefix` in place of each `$`, so that it can serve several ports.
  void include(std::string_view path, std::string_view prefix = {});

  void use(Instructions instructions) { dispatch_.instructions = instructions; }
  /// See `Shader::full_subgroups`.
  void require_full_subgroups() { dispatch_.full_subgroups = true; }

  Dispatch finish(int64_t groups);

 private:
  bool is_declared(const std::string& name) const;
  std::string declare(Argument argument);

  Dispatch dispatch_;
};

}  // namespace pumice::vulkan
