void run(uint group) {
  [[dont_unroll]] for (uint step = 0; step < STEPS; ++step) {
    uint index = ((group * STEPS + step) * THREADS + gl_LocalInvocationID.x) * each_WIDTH;
    if (index >= args.count) return;
#if each_WIDTH == 4
    each_store4(each_axis0(index));
#else
    each_store(each_axis0(index));
#endif
  }
}
