// A thread owns one column of some of the keys, and walks all the sources to find its own. So colliding
// updates need no atomics, and add up in the same order every time.
void run(uint group) {
  uint index = group * THREADS + gl_LocalInvocationID.x;
  uint owner = index / args.columns;
  if (owner >= args.owners) return;
  update_Cursor column = update_axis1(index % args.columns);
  for (uint step = 0; step < args.sources; ++step) {
    uint source = held_below(step, args.sources);
    if ((key_load(key_axis0(source)) & args.owners - 1) == owner) update_store(plus(column, update_axis0(source)));
  }
}
