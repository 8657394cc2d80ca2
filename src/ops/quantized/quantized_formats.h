#pragma once

#include "ops/quantized/quantized.h"

// The layouts in which libraries and files keep quantised matrices. Each function throws InvalidArgument,
// naming `tensor` and the format, if the parts do not fit together.
namespace pumice::ops {

/// Scales that are 8-bit codes themselves. Each is its entry of the code book, times the scale of its run of
/// 256, plus the offset.
struct CodedScales {
  View code_book;
  View run_scales;
  View offset;
};

/// Codes that lie side by side along each row, with tensors beside them for the groups.
struct Grouped {
  /// uint8 or int8, as (row, byte).
  View codes;
  /// 2, 4 or 8.
  int bits = 4;
  bool high_first = false;
  Levels levels = Levels::Unsigned;
  std::optional<View> code_book;
  /// (row, group). The next two broadcast to that.
  View scales;
  std::optional<View> zero_points;
  std::optional<View> offsets;
  /// In place of `zero_points`: (row, byte), which holds them as `codes` does.
  std::optional<View> packed_zero_points;
  /// For all groups, if there is neither.
  int zero_point = 0;
  std::optional<CodedScales> coded_scales;
};

Quantized grouped(std::string_view tensor, const Grouped& parts);

/// `blocks` is (row, byte), in a format of GGUF's such as "Q4_K".
Quantized gguf(std::string_view tensor, std::string_view format, const View& blocks);

}  // namespace pumice::ops
