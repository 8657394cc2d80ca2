// Under emulation, these give a driver the arithmetic of the card that it stands for.

#if IMITATES_ROUGH_DIVISION
// A GPU's reciprocal may be a step off, either way, and is never subnormal.
#define DEFINE_ROUGH(T)                                                           \
  T roughened(T x) {                                                              \
    T##_Bits bits = T##_to_bits(x), leading = T##_Bits(1) << T##_PLACES;          \
    if (T##_to_bits(abs(x)) < leading) return T##_from_bits(bits & ~(leading - 1)); \
    return (bits & leading - 1) == 0 || isnan(x) ? x : T##_from_bits(bits + bits % 3 - 1); \
  }                                                                               \
  T times_reciprocal(T a, T b) {                                                  \
    precise T result = a * roughened(1 / b);                                      \
    return result;                                                                \
  }
DEFINE_ROUGH(float)
DEFINE_ROUGH(double)
#undef rough_quotient
#define rough_quotient times_reciprocal
#define inversesqrt(x) roughened(inversesqrt(x))
#define sqrt(x) roughened(sqrt(x))
#endif

#if IMITATES_UNFUSED_FMA
#define DEFINE_UNFUSED(T)         \
  T unfused(T a, T b, T c) {      \
    precise T result = a * b + c; \
    return result;                \
  }
DEFINE_UNFUSED(float)
DEFINE_UNFUSED(vec4)
DEFINE_UNFUSED(double)
#define fma unfused
#endif
