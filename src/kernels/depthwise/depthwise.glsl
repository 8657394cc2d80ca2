// A thread computes RUN neighbours in a row of the output, so the filter's taps share their loads.

#define T image_Yields
#define SPAN ((RUN - 1) * STRIDE_X + (FILTER_WIDTH - 1) * DILATION_X + 1)

void run(uint group) {
  uint index = group * THREADS + gl_LocalInvocationID.x;
  uint runs = (args.width + RUN - 1) / RUN;
  uint per_plane = runs * args.height;
  if (index >= per_plane * args.planes) return;
  uint plane = PLANES_FIRST ? index % args.planes : index / per_plane;
  uint place = PLANES_FIRST ? index / args.planes : index % per_plane;
  uint y = place / runs;
  uint x = place % runs * RUN;

  image_Cursor image_plane = image_axis0(plane);
  filter_Cursor filter_plane = filter_axis0(plane);
  T sums[RUN];
  UNROLLED(i, RUN) sums[i] = T(0);
  for (uint step = 0; step < args.filter_height; ++step) {
    uint tap_y = held_below(step, args.filter_height);
    image_Cursor image_row = plus(image_plane, image_axis1(y * STRIDE_Y + tap_y * DILATION_Y));
    filter_Cursor filter_row = plus(filter_plane, filter_axis1(tap_y));
    T pixels[SPAN];
    UNROLLED(i, SPAN) {
      pixels[i] = image_load(plus(image_row, image_axis2(min(x * STRIDE_X + i, args.image_width - 1))));
    }
    UNROLLED(tap_x, FILTER_WIDTH) {
      T weight = filter_load(plus(filter_row, filter_axis2(tap_x)));
      UNROLLED(i, RUN) sums[i] = fma(pixels[i * STRIDE_X + tap_x * DILATION_X], weight, sums[i]);
    }
  }

  result_Cursor result_row = plus(result_axis0(plane), result_axis1(y));
#if result_WIDTH == 4
  result_store4(plus(result_row, result_axis2(x)), sums);
#else
  UNROLLED(i, RUN) if (x + i < args.width) result_store(plus(result_row, result_axis2(x + i)), sums[i]);
#endif
}
