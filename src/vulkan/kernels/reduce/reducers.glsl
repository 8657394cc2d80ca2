// One reducer of `$_T` values: a state, the state of no element and of one, and how two states combine.
// The results are the state's `first` and `second`.

#if defined($_SUM) || defined($_PRODUCT) || defined($_MAX) || defined($_MIN)

struct $_State { $_T first; };
$_State $_lift($_T x) { return $_State(x); }
$_State $_identity() { return $_State($_IDENTITY); }
$_State $_combine($_State a, $_State b) {
#if defined($_SUM)
  precise $_T result = a.first + b.first;
#elif defined($_PRODUCT)
  precise $_T result = a.first * b.first;
#elif defined($_MAX)
  $_T result = $_IS_NAN(a.first) || a.first > b.first ? a.first : b.first;
#else
  $_T result = $_IS_NAN(a.first) || a.first < b.first ? a.first : b.first;
#endif
  return $_State(result);
}

#elif defined($_ARG_MAX) || defined($_ARG_MIN)

struct $_State { $_T first; $_KEY second; };
$_State $_lift($_T x, $_KEY key) { return $_State(x, key); }
$_State $_identity() { return $_State($_IDENTITY, $_LAST_KEY); }
bool $_beats($_T a, $_T b) {
#if defined($_ARG_MAX)
  return a > b || $_IS_NAN(a) && !$_IS_NAN(b);
#else
  return a < b || $_IS_NAN(a) && !$_IS_NAN(b);
#endif
}
$_State $_combine($_State a, $_State b) {
  bool keep = a.second < b.second ? !$_beats(b.first, a.first) : $_beats(a.first, b.first);
  return $_State(mix(b.first, a.first, keep), mix(b.second, a.second, keep));
}

#elif defined($_MOMENTS)

// Chan's update, which stays accurate when the mean dwarfs the deviations.
struct $_State { $_T first; $_T second; $_T count; };
$_State $_lift($_T x) { return $_State(x, 0, 1); }
$_State $_identity() { return $_State(0, 0, 0); }
$_State $_combine($_State a, $_State b) {
  precise $_T count = a.count + b.count;
  precise $_T gap = b.first - a.first;
  precise $_T move = gap * mix(rough_quotient(b.count, count), $_T(1), a.count == 0);
  precise $_T mean = a.first + move;
  precise $_T deviations = a.second + b.second + a.count * move * gap;
  return $_State(mean, deviations, count);
}

#elif defined($_LOG_SUM_EXP)

struct $_State { $_T first; $_T second; };
$_State $_lift($_T x) { return $_State(x, 1); }
$_State $_identity() { return $_State(-INFINITY, 0); }
$_State $_combine($_State a, $_State b) {
  // Equal infinities have no difference.
  precise $_T gap = mix(a.first - b.first, $_T(0), a.first == b.first);
  precise $_T scale = c_exp(-abs(gap));
  precise $_T sum = gap > 0 ? a.second + b.second * scale : a.second * scale + b.second;
  return $_State(larger(a.first, b.first), sum);
}

#endif
