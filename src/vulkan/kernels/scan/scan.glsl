// A thread walks one row. Long rows are cut into short ones before they get here.
void run(uint group) {
  uint row = group * THREADS + gl_LocalInvocationID.x;
  if (row >= args.rows) return;
  x_Cursor source = x_axis0(row);
  y_Cursor destination = y_axis0(row);
  State state = identity();
  for (uint step = 0; step < args.columns; ++step) {
    uint column = held_below(step, args.columns);
    state = combine(state, lift(x_load(plus(source, x_axis1(column)))));
    y_store(plus(destination, y_axis1(column)), y_Given(RESULTS(state)));
  }
}
