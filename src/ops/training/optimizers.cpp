#include "ops/training/optimizers.h"

#include <cmath>

#include "base/check.h"

namespace pumice::ops {
namespace {

/// One element's step. Given a `pass`, it makes only its write of that number, and takes the earlier ones as
/// made.
class Update {
 public:
  Update(Expression& at, std::string_view name, const Descent& descent, std::optional<int> pass)
      : at_(at),
        name_(name),
        descent_(descent),
        type_(arithmetic_type(descent.parameter.dtype)),
        pass_(pass) {
    require(is_float(type_), "{}: expected floats, but got {}", name, name_of(descent.parameter.dtype));
  }

  Value number(double value) const { return at_.argument(value, type_); }
  Value scalar(const View& view) const { return at_.read(view).to(type_); }
  Value read(const View& view) const {
    require_shape(name_, "each of a parameter's tensors", view, descent_.parameter.shape);
    return scalar(view);
  }
  Value rate() const {
    const auto* const view = std::get_if<View>(&descent_.learning_rate);
    return view != nullptr ? scalar(*view) : number(std::get<double>(descent_.learning_rate));
  }

  Value gradient() {
    Value gradient = read(descent_.gradient);
    if (descent_.gradient_scale)
      gradient =
          write(descent_.gradient, (gradient / scalar(*descent_.gradient_scale)).to(descent_.gradient.dtype));
    return descent_.maximises ? -gradient : gradient;
  }
  Value decayed_gradient(Value parameter) {
    const Value plain = gradient();
    return descent_.weight_decay != 0 ? plain + parameter * number(descent_.weight_decay) : plain;
  }

  /// Moves `from` towards `to`, keeping `decay` of the gap.
  Value average(Value from, Value to, double decay) const {
    const Value gap = to - from;
    return decay > 0.5 ? from + gap * number(1 - decay) : to - gap * number(decay);
  }
  /// 1 - decay ** count, without the cancellation.
  Value bias_correction(double decay, Value count) const { return -expm1(count * number(std::log(decay))); }

  Value commit(const View& view, Value old, Value value) {
    return write(view, descent_.overflowed ? where(at_.read(*descent_.overflowed) != 0, old, value) : value);
  }
  int writes() const { return writes_; }

 private:
  Value write(const View& view, Value value) {
    const int number = writes_++;
    if (number < pass_) return read(view);
    if (number == pass_.value_or(number)) at_.write(view, value);
    return value;
  }

  Expression& at_;
  std::string_view name_;
  const Descent& descent_;
  DType type_;
  std::optional<int> pass_;
  int writes_ = 0;
};

/// Moves each element of the parameter to `step(update, old)`.
template <class Step>
void update_each(Stream& stream, std::string_view name, const Descent& descent, Step step) {
  int writes = 0;
  const auto queue = [&](std::optional<int> pass) {
    Expression at(descent.parameter.shape);
    Update update(at, name, descent, pass);
    const Value old = update.read(descent.parameter);
    update.commit(descent.parameter, old, step(update, old));
    writes = update.writes();
    graph::Port port = at.finish();
    if (pass) port.prune([](const graph::Access& /*write*/) { return true; });
    if (descent.parameter.rank() > 1) port.permute(descent.parameter.memory_order());
    stream.enqueue(make_node(name, graph::Map{}, std::move(port)));
  };
  try {
    queue(std::nullopt);
  } catch (const OutOfMemory&) {
    // A pass needs fewer tensors on the device at once. But narrow state would be rounded between passes.
    if (size_of(descent.parameter.dtype) < 4) throw;
    for (int pass = 0; pass < writes; ++pass) queue(pass);
  }
}

}  // namespace

void descend(Stream& stream, const Descent& descent, const Sgd& sgd) {
  update_each(stream, "sgd", descent, [&](Update& update, Value parameter) {
    Value direction = update.decayed_gradient(parameter);
    if (sgd.velocity) {
      const Value old = sgd.is_first_step ? update.number(0) : update.read(*sgd.velocity);
      Value velocity = direction;
      if (!sgd.is_first_step) {
        const Value kept = old * update.number(sgd.momentum);
        velocity = kept + (sgd.dampening != 0 ? direction * update.number(1 - sgd.dampening) : direction);
      }
      update.commit(*sgd.velocity, old, velocity);
      direction = sgd.nesterov ? direction + velocity * update.number(sgd.momentum) : velocity;
    }
    return parameter - direction * update.rate();
  });
}

void descend(Stream& stream, const Descent& descent, const Adam& adam) {
  update_each(stream, "adam", descent, [&](Update& update, Value parameter) {
    const Value count = update.scalar(adam.count);
    const Value rate = update.rate();
    const Value step_size = rate / update.bias_correction(adam.mean_decay, count);
    const Value spread_scale = 1 / sqrt(update.bias_correction(adam.square_decay, count));

    const Value gradient =
        adam.decouples_weight_decay ? update.gradient() : update.decayed_gradient(parameter);
    const auto accumulate = [&](const View& view, Value latest, double decay) {
      const Value old = update.read(view);
      return update.commit(view, old, update.average(old, latest, decay));
    };
    const Value mean = accumulate(adam.mean, gradient, adam.mean_decay);
    Value square = accumulate(adam.square, gradient * gradient, adam.square_decay);
    if (adam.largest_square) {
      const Value old = update.read(*adam.largest_square);
      square = update.commit(*adam.largest_square, old, max(square, old));
    }
    const Value root = sqrt(square) * spread_scale;
    const Value spread = root + update.number(adam.epsilon);
    const Value change = mean / spread * step_size;
    if (adam.decouples_weight_decay && descent.weight_decay != 0)
      parameter = parameter * (1 - rate * update.number(descent.weight_decay));
    return parameter - change;
  });
}

void descend(Stream& stream, const Descent& descent, const Adagrad& adagrad) {
  update_each(stream, "adagrad", descent, [&](Update& update, Value parameter) {
    const Value earlier_steps = update.scalar(adagrad.count) - 1;
    const Value slowing = 1 + earlier_steps * update.number(adagrad.rate_decay);
    const Value rate = update.rate() / slowing;
    const Value gradient = update.decayed_gradient(parameter);
    const Value old = update.read(adagrad.sum);
    const Value root = sqrt(update.commit(adagrad.sum, old, old + gradient * gradient));
    return parameter - gradient / (root + update.number(adagrad.epsilon)) * rate;
  });
}

}  // namespace pumice::ops
