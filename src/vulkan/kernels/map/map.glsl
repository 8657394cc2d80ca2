void run(uint group) {
#if REMAINDER
  INDEX end = args.count & ~INDEX(3);
  if (group == 0 && end + gl_LocalInvocationID.x < args.count) each_store(each_axis0(end + gl_LocalInvocationID.x));
#else
  INDEX end = args.count;
#endif
  [[dont_unroll]] for (uint step = 0; step < args.steps; ++step) {
    INDEX index = ((INDEX(group) * args.steps + step) * THREADS + gl_LocalInvocationID.x) * each_WIDTH;
    if (index >= end) return;
#if each_WIDTH == 4
    each_store4(each_axis0(index));
#else
    each_store(each_axis0(index));
#endif
  }
}
