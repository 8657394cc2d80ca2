void run(uint group) {
#if REMAINDER
  uint end = args.count & ~3u;
  if (group == 0 && end + gl_LocalInvocationID.x < args.count) each_store(each_axis0(end + gl_LocalInvocationID.x));
#else
  uint end = args.count;
#endif
  [[dont_unroll]] for (uint step = 0; step < STEPS; ++step) {
    uint index = ((group * STEPS + step) * THREADS + gl_LocalInvocationID.x) * each_WIDTH;
    if (index >= end) return;
#if each_WIDTH == 4
    each_store4(each_axis0(index));
#else
    each_store(each_axis0(index));
#endif
  }
}
