#include "ops/linear_algebra/ldl.h"

#include "ops/elementwise/formulas.h"
#include "ops/linear_algebra/leaves.h"
#include "ops/linear_algebra/lu.h"
#include "ops/linear_algebra/triangular.h"
#include "ops/reductions/reduction.h"
#include "ops/reductions/scan.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kLdl = "ldl";
constexpr double kPivotShare = Factorization::kPivotShare;

Value mirrored(Value element, bool is_hermitian) { return is_hermitian ? conj(element) : element; }

/// An element of symmetric or Hermitian matrices, of which only the lower half is stored.
Value symmetric_element(Expression& at, const View& lower, Value row, Value column, bool is_hermitian) {
  const Value stored = read_at(at, lower, {{kRow, max(row, column)}, {kColumn, min(row, column)}});
  if (!is_hermitian || !is_complex(lower.dtype)) return stored;
  return where(row == column, stored.real(), where(row > column, stored, conj(stored)));
}

/// One of a block's two equations: `diagonal` times its own unknown, plus `cross` times the other, is `side`.
struct Equation {
  Value diagonal;
  Value cross;
  Value side;
};

/// A block is chosen for its large `cross`, so this divides by that first.
Value unknown_of(const Equation& own, const Equation& other) {
  const Value other_diagonal = other.diagonal / other.cross;
  const Value determinant = own.diagonal / own.cross * other_diagonal - 1;
  const Value term = own.side / own.cross * other_diagonal;
  return (term - other.side / other.cross) / determinant;
}

/// What each matrix does at a step. All are int32s of shape (..., 1, 1).
struct Choice {
  /// The row that is exchanged for the block's last one.
  View other;
  /// The block's pivot if this step begins one of two rows, and otherwise zero.
  View opened;
};

/// Each step takes one column of all matrices, so the second step of a block has nothing left to do.
class SymmetricEliminator {
 public:
  SymmetricEliminator(Stream& stream, const LdlFactors& out, const View& a)
      : stream_(stream), out_(out), rest_(apart_from(stream, out.packed, a)), opened_(number(DType::I32)) {
    fill(stream, opened_, 0);
    fill(stream, out.packed, 0);
  }

  void run() {
    for (int64_t step = 0; step < rows_of(out_.packed); ++step) {
      const Choice choice = choose(step);
      eliminate(step, exchanged(choice), choice);
      opened_ = choice.opened;
    }
  }

 private:
  View number(DType dtype) const { return empty(stream_, dtype, batch_of(out_.packed) + Dims{1, 1}); }
  Value element(Expression& at, Value row, Value column) const {
    return symmetric_element(at, rest_, row, column, out_.is_hermitian);
  }

  Choice choose(int64_t step) const {
    const DType real = real_type(rest_.dtype);
    const View column = first_columns(rest_, 1);
    const int row = column.rank() - 2;
    const View column_peak = number(real);
    const View peak_row = number(DType::I32);
    const View sizes = computed(stream_, kLdl, real, column.shape, [&](Expression& at) {
      return where(row_in(at, column) > 0, rough_size(at.read(column)), 0);
    });
    find_extreme(stream_, kLdl, Reducer::ArgMax, column_peak, peak_row, sizes, {row});

    Choice choice{number(DType::I32), number(DType::I32)};
    const auto load_peak_row = [&](Expression& at) {
      const Value peak = at.read(peak_row);
      const Value place = row_in(at, column);
      at.yield(where(place == peak, 0, rough_size(element(at, peak, place))));
    };
    const auto decide = [&](Expression& at) {
      const Value first = at.constant(0, DType::I32);
      const Value own = rough_size(element(at, first, first));
      const Value below = at.read(column_peak);
      const Value peak = at.read(peak_row);
      const Value across = at.given(0, real);
      const Value closes = at.read(opened_);
      const Value stays = (closes != 0) | is_nan(own) | (own >= below * kPivotShare) |
                          (own >= below * kPivotShare * (below / across));
      const Value opens = (stays | (rough_size(element(at, peak, peak)) >= across * kPivotShare)) == 0;
      const Value other = where(stays, 0, peak);
      const Value pivot = other + at.argument(step + 1, DType::I32);
      const auto of_step = [&](const View& vector) { return as_column(vector.slice(row, step, 1)); };
      at.write(choice.other, other);
      at.write(choice.opened, where(opens, -pivot, 0));
      at.write(of_step(out_.pivots), where(closes != 0, closes, where(opens, -pivot, pivot)));
    };
    reduce(stream_, {kLdl, sizes, {row}, {Reducer::Max}, load_peak_row, decide});
    return choice;
  }

  View exchanged(const Choice& choice) const {
    return computed(stream_, kLdl, rest_.dtype, rest_.shape, [&](Expression& at) {
      const Value last = (at.read(choice.opened) != 0).to(DType::I32);
      const Value other = at.read(choice.other);
      const auto source = [&](Value place) {
        return where(place == last, other, where(place == other, last, place));
      };
      const Value row = source(row_in(at, rest_));
      return element(at, row, source(column_in(at, rest_)));
    });
  }

  void eliminate(int64_t step, const View& matrix, const Choice& choice) {
    const View first = first_columns(matrix, 1);
    // The last step opens no block, so any column will do.
    const int64_t next = std::min<int64_t>(rows_of(matrix) - 1, 1);
    const View second = first_columns(columns_from(matrix, next), 1);
    const std::array multiples{empty(stream_, first.dtype, first.shape),
                               empty(stream_, first.dtype, first.shape)};
    for_each(stream_, kLdl, multiples[0], [&](Expression& at) {
      const auto in_row = [&](const View& column, int64_t row) {
        return at.read(first_rows(rows_from(column, row), 1));
      };
      const Equation upper{in_row(first, 0), in_row(first, next), at.read(first)};
      const Equation lower{in_row(second, next), in_row(second, 0), at.read(second)};
      const Value opens = at.read(choice.opened) != 0;
      const Value closes = at.read(opened_) != 0;
      const Value alone = upper.side / where(upper.diagonal == 0, 1, upper.diagonal);
      const Value multiple = where(opens, unknown_of(upper, lower), alone);
      const Value is_in_block = row_in(at, first) <= opens;
      at.write(multiples[0], where(closes, 0, multiple));
      at.write(multiples[1], where(opens, unknown_of(lower, upper), 0));
      at.write(first_columns(past_corner(out_.packed, step), 1),
               where(closes | is_in_block, upper.side, multiple));
    });

    const View inner = past_corner(matrix, 1);
    rest_ = computed(stream_, kLdl, inner.dtype, inner.shape, [&](Expression& at) {
      const auto term = [&](Value multiple, const View& column) {
        return multiple * mirrored(at.read(transposed(rows_from(column, 1))), out_.is_hermitian);
      };
      const Value own = at.read(inner);
      const Value later_multiple = at.read(rows_from(multiples[1], 1));
      const Value halfway = own - term(at.read(rows_from(multiples[0], 1)), first);
      const Value updated = halfway - term(later_multiple, second);
      // A block's second column is finished too, and the next step only passes it on.
      const Value is_finished = (at.read(choice.opened) != 0) & (column_in(at, inner) == 0);
      return where(is_finished, where(row_in(at, inner) == 0, own, later_multiple), updated);
    });
  }

  Stream& stream_;
  const LdlFactors& out_;
  View rest_;
  /// By the step before.
  View opened_;
};

/// For each row, how far away the other one of its block is: 1, -1, or 0 if there is none.
View partners_of(Stream& stream, const View& pivots) {
  const int last = pivots.rank() - 1;
  const View paired =
      computed(stream, kLdl, DType::I32, pivots.shape, [&](Expression& at) { return at.read(pivots) < 0; });
  const View counts = empty(stream, DType::I32, pivots.shape);
  scan(stream, kLdl, Reducer::Sum, counts, paired, last);
  return computed(stream, kLdl, DType::I32, pivots.shape, [&](Expression& at) {
    const Value partner = where(at.read(paired), (at.read(counts) & 1) * 2 - 1, 0);
    const Value exists = at.coordinate(last) + partner < at.extent(pivots.shape[last]);
    at.fault_if(!exists, "ldl_solve: the negative pivots do not come in pairs");
    return where(exists, partner, 0);
  });
}

/// The packed columns have met only the exchanges up to their own step. This gives each the later ones too.
View whole_triangle(Stream& stream, const View& packed, const View& partners, const View& exchanges) {
  // Each column is a matrix.
  const View columns = as_column(transposed(packed));
  const auto is_past_block = [&](Expression& at) {
    const Value last = at.coordinate(columns.rank() - 3) + max(at.read(as_column(as_column(partners))), 0);
    return row_in(at, columns) > last;
  };
  const auto load = [&](Expression& at) { return where(is_past_block(at), at.read(columns), 0); };
  const auto other_row = [&](Expression& at) {
    return where(is_past_block(at), at.read(as_column(as_row(exchanges))), -1);
  };
  const View out = empty(stream, packed.dtype, packed.shape);
  apply_to_leaf(stream, kLdl, Factorization::Exchange, {packed.dtype, columns.shape, load},
                {packed.dtype, columns.shape, other_row}, writing(as_column(out)));
  return transposed(out);
}

View divided_by_blocks(Stream& stream, const LdlFactors& a, const View& partners, const View& b) {
  return computed(stream, kLdl, b.dtype, b.shape, [&](Expression& at) {
    const auto element = [&](Value row, Value column) {
      return symmetric_element(at, a.packed, row, column, a.is_hermitian);
    };
    const Value row = row_in(at, b);
    const Value partner = row + at.read(as_column(partners));
    const Equation own{element(row, row), element(row, partner), at.read(b)};
    const Equation other{element(partner, partner), mirrored(own.cross, a.is_hermitian),
                         read_at(at, b, {{kRow, partner}})};
    const Value alone = own.side / own.diagonal;
    return where(partner == row, alone, unknown_of(own, other));
  });
}

}  // namespace

void ldl(Stream& stream, const LdlFactors& out, const View& info, const View& a) {
  require_square(kLdl, a);
  require_shape(kLdl, "the output", out.packed, a.shape);
  require_shape(kLdl, "the pivots", out.pivots, diagonal_of(a).shape);
  if (stream.capabilities().serial_families) {
    factor_leaf(stream, kLdl, out.is_hermitian ? Factorization::HermitianLdl : Factorization::SymmetricLdl, a,
                writing(as_column(out.pivots)), writing_lower(out.packed));
  } else {
    SymmetricEliminator(stream, out, a).run();
  }
  const View fails = computed(stream, kLdl, DType::Bool, out.pivots.shape, [&](Expression& at) {
    const Value size = rough_size(at.read(diagonal_of(out.packed)));
    return (at.read(out.pivots) > 0) & !(size > 0);
  });
  find_failure(stream, kLdl, info, fails, [](Value has_failed) { return has_failed; });
}

void ldl_solve(Stream& stream, const View& out, const LdlFactors& a, const View& b) {
  constexpr std::string_view kSolve = "ldl_solve";
  require_square(kSolve, a.packed);
  require_shape(kSolve, "the pivots", a.pivots, diagonal_of(a.packed).shape);
  if (out.numel() == 0) return;
  const View partners = partners_of(stream, a.pivots);
  const View exchanges = computed(stream, kSolve, DType::I32, a.pivots.shape, [&](Expression& at) {
    const Value named = abs(at.read(a.pivots)) - 1;
    return where(at.read(partners) == 1, at.coordinate(a.pivots.rank() - 1), named);
  });
  const View order = row_order(stream, kSolve, exchanges, rows_of(a.packed), 0);
  const View lower = whole_triangle(stream, a.packed, partners, exchanges);
  const View upper = a.is_hermitian ? adjoint(stream, kSolve, lower) : transposed(lower);

  const View halfway = solved(stream, kSolve, {lower, false, true}, in_row_order(stream, kSolve, b, order));
  restore_row_order(
      stream, kSolve, out,
      solved(stream, kSolve, {upper, true, true}, divided_by_blocks(stream, a, partners, halfway)), order);
}

}  // namespace pumice::ops::linalg
