// A thread bisects one row, which has at least one column.
void run(uint group) {
  uint row = group * THREADS + gl_LocalInvocationID.x;
  if (row >= args.rows) return;
  test_Cursor start = test_axis0(row);
  uint count = 0;
  for (uint step = 1u << findMSB(args.columns); step > 0; step >>= 1) {
    uint column = count + step - 1;
    bool passes = test_load(plus(start, test_axis1(held_below(column, args.columns)))) != 0;
    count += passes && column < args.columns ? step : 0;
  }
  found_store(found_axis0(row), int(count));
}
