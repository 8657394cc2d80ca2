layout(local_size_x = THREADS) in;

layout(push_constant) uniform Pushed {
  uint64_t argument_buffer;
  uint first_group;
  uint end_group;
  PUSHED_ARGUMENTS
} pushed;

#if SLOW_HELPERS
// `adapt_spirv` finds these by name.
float hidden_one = uintBitsToFloat(0x3f800000u + HIDDEN_ZERO);
float hidden_negative_zero = uintBitsToFloat(0x80000000u + HIDDEN_ZERO);
#endif

#ifdef BUFFERED_ARGUMENTS
layout(buffer_reference, buffer_reference_align = 8) restrict readonly buffer Row {
#if BATCHED
  uint first_group;
  uint padding;
#endif
  BUFFERED_ARGUMENTS
};

Row row_at(uint index) { return Row(pushed.argument_buffer + index * ROW_BYTES); }
#endif

#if BATCHED
uint member_of(uint group) {
  uint member = 0;
  for (uint step = 1u << findMSB(pushed.batch_size); step > 0; step >>= 1) {
    uint probe = min(member + step, pushed.batch_size - 1);
    member = row_at(probe).first_group <= group ? probe : member;
  }
  return member;
}
#endif

void main() {
  // A grid too long for one axis is folded, which leaves a few groups over.
  uint group = pushed.first_group + gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  if (group >= pushed.end_group) return;

#if BATCHED
  Row row = row_at(member_of(group));
  // Assigning this to `group` would make a cycle, round which glslang traces `precise` for ever.
  uint own_group = group - row.first_group;
#else
  uint own_group = group;
#ifdef BUFFERED_ARGUMENTS
  Row row = row_at(0);
#endif
#endif

  FETCH_ARGUMENTS
  run(own_group);

#ifdef LOOP_WAS_CUT
  // Once a thread has used up its turns, every loop stops after one. The bound is 3, but is not a constant.
  uint turns = 0;
  [[dont_unroll]] while (turns < min(pushed.end_group, 1) + 2) ++turns;
  if (turns < 3) store32(pushed.loop_fault_flag, LOOP_WAS_CUT);
#endif
}
