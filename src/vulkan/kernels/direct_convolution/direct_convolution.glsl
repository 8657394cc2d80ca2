// A thread computes RUN neighbours in a row of the output for all FILTERS, so taps and filters share each
// load of the image.

#define T image_Yields
#define SPAN ((RUN - 1) * STRIDE_X + (FILTER_WIDTH - 1) * DILATION_X + 1)

T sums[FILTERS][RUN];

void add_row_of_taps(image_Cursor image_row, filter_Cursor filter_row, uint x) {
  T pixels[SPAN];
  UNROLLED(i, SPAN) {
    pixels[i] = image_load(plus(image_row, image_axis3(min(x * STRIDE_X + i, args.image_width - 1))));
  }
  UNROLLED(f, FILTERS) UNROLLED(tap, FILTER_WIDTH) {
    T weight = filter_load(plus(plus(filter_row, filter_axis1(f)), filter_axis4(tap)));
    UNROLLED(i, RUN) sums[f][i] = fma(pixels[i * STRIDE_X + tap * DILATION_X], weight, sums[f][i]);
  }
}

void run(uint group) {
  uint index = group * THREADS + gl_LocalInvocationID.x;
  uint runs = (args.width + RUN - 1) / RUN;
  uint per_plane = runs * args.height;
  if (index >= per_plane * args.planes) return;
  uint plane = PLANES_FIRST ? index % args.planes : index / per_plane;
  uint place = PLANES_FIRST ? index / args.planes : index % per_plane;
  uint y = place / runs;
  uint x = place % runs * RUN;

  UNROLLED(f, FILTERS) UNROLLED(i, RUN) sums[f][i] = T(0);
  for (uint outer = 0; outer < args.channels; ++outer) {
    uint channel = held_below(outer, args.channels);
    image_Cursor image_plane = plus(image_axis0(plane), image_axis1(channel));
    filter_Cursor filter_plane = plus(filter_axis0(plane), filter_axis2(channel));
    for (uint inner = 0; inner < args.filter_height; ++inner) {
      uint tap = held_below(inner, args.filter_height);
      add_row_of_taps(plus(image_plane, image_axis2(y * STRIDE_Y + tap * DILATION_Y)),
                      plus(filter_plane, filter_axis3(tap)), x);
    }
  }

  UNROLLED(f, FILTERS) {
    result_Cursor row = plus(plus(result_axis0(plane), result_axis1(f)), result_axis2(y));
#if result_WIDTH == 4
    result_store4(plus(row, result_axis3(x)), sums[f]);
#else
    UNROLLED(i, RUN) if (x + i < args.width) result_store(plus(row, result_axis3(x + i)), sums[f][i]);
#endif
  }
}
