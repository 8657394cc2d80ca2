// Ports: `x` loads the matrix and `y` stores it. `z` loads the operand, or stores each step's number.

void run(uint group) {
  uint own = group * TEAMS + OWN_TEAM;
#if !SHARED_CELLS
  own_room = args.room + uint64_t(own) * args.cells * NUMBER_BYTES;
#endif
  // Spare teams still have to reach the barriers.
  uint task = args.first_task + held_below(own, args.tasks);
  uint matrix = task / args.pieces;
  uint first_column = task % args.pieces * args.columns;
  uint elements = args.rows * args.columns;
  uint beside_elements = args.beside_rows * args.beside_columns;

  x_Cursor source = x_axis0(matrix);
  FOR_MEMBERS(element, 0, elements) {
    uint row = element % args.rows, column = element / args.rows;
    x_Cursor at = plus(source, plus(x_axis1(row), x_axis2(held_below(first_column + column, args.all_columns))));
    x_Yields loaded = x_load(at);
    MATRIX(row, column) = NUMBER_OF(loaded);
  }
#if HAS_OPERAND
  FOR_MEMBERS(element, 0, beside_elements) {
    uint row = element % args.beside_rows, column = held_below(element / args.beside_rows, args.beside_columns);
    z_Yields loaded = z_load(plus(z_axis0(matrix), plus(z_axis1(row), z_axis2(column))));
    BESIDE(row, column) = NUMBER_OF(loaded);
  }
#endif
  meet();

  METHOD;
  if (own >= args.tasks) return;

#if STORES_STEPS
  FOR_MEMBERS(step, 0, args.beside_rows) {
    z_store(plus(z_axis0(matrix), plus(z_axis1(held_below(step, args.beside_rows)), z_axis2(0))), z_Given(PARTS_OF(BESIDE(step, 0))));
  }
#endif
#if STORES
  y_Cursor destination = y_axis0(matrix);
  FOR_MEMBERS(element, 0, min(elements, args.rows * (args.all_columns - first_column))) {
    uint row = element % args.rows, column = element / args.rows;
    Number result = MATRIX(row, column);
    Number second = HAS_SECOND ? SECOND(row, column) : result;
    y_Cursor at = plus(destination, plus(y_axis1(row), y_axis2(held_below(first_column + column, args.all_columns))));
    y_store(at, y_Given(PARTS_OF(result), PARTS_OF(second)));
  }
#endif
}
