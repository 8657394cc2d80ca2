// Runs integer programs on the host, as queued and as optimised, and compares the bytes.

#include <cstring>
#include <map>

#include "graph/dead_work.h"
#include "graph/fills.h"
#include "graph/fusion.h"
#include "graph/rearrangements.h"
#include "helpers.h"
#include "runtime/vetting.h"

namespace pumice::tests {
namespace {

using graph::Op;
using Memory = std::map<StorageRef, std::vector<uint8_t>>;
using Values = std::vector<uint32_t>;

uint8_t* address(Memory& memory, const View& view, int64_t offset) {
  std::vector<uint8_t>& bytes = memory[view.storage];
  bytes.resize(view.storage->bytes);
  return &bytes.at(offset * size_of(view.dtype));
}

/// Runs one element of an int32 and uint8 port: all reads, then all writes. Returns what it yields.
Values run(const graph::Port& port, int64_t position, const Values& given, Memory& from, Memory& to) {
  Values values;
  const auto touch = [&](const graph::Instruction& step, Memory& memory) -> uint8_t* {
    if (step.guard() != graph::kNoValue && values[step.guard()] == 0) return nullptr;
    const View& view = port.accesses[step.immediate].view;
    const int64_t shift = step.shift() != graph::kNoValue ? values[step.shift()] : 0;
    return address(memory, view, offset_at(view, position) + shift);
  };
  for (const graph::Instruction& step : port.code) {
    const auto operand = [&](int number) { return values[step.operands[number]]; };
    uint32_t value = 0;
    switch (step.op) {
      case Op::Add: value = operand(0) + operand(1); break;
      case Op::Multiply: value = operand(0) * operand(1); break;
      case Op::And: value = operand(0) & operand(1); break;
      case Op::Cast: value = step.type == DType::U8 ? operand(0) & 0xff : operand(0); break;
      case Op::Constant:
      case Op::Argument: value = step.immediate; break;
      case Op::Given: value = given.at(step.immediate); break;
      case Op::Index: value = offset_at(port.accesses[step.immediate].view, position); break;
      case Op::Read:
        if (const uint8_t* bytes = touch(step, from)) std::memcpy(&value, bytes, size_of(step.type));
        break;
      default: EXPECT_EQ(step.op, Op::Write);
    }
    values.push_back(value);
  }
  for (const graph::Instruction& step : port.code) {
    if (step.op != Op::Write) continue;
    if (uint8_t* bytes = touch(step, to)) std::memcpy(bytes, &values[step.written()], size_of(step.type));
  }
  Values yielded;
  for (const graph::ValueId value : port.yields) yielded.push_back(values[value]);
  return yielded;
}

/// Runs a Map, a Transfer or sums. Like a GPU, it takes the rows in no particular order.
void run(const Node& node, Memory& from, Memory& to, Random& random) {
  const graph::Port& finish = node.ports[node.is<graph::Map>() ? 0 : 1];
  std::vector<int64_t> rows(finish.shape.product());
  std::iota(rows.begin(), rows.end(), 0);
  const int64_t columns = node.is<graph::Map>() ? 0 : node.ports[0].shape.product() / std::ssize(rows);
  for (const int64_t row : random.shuffled(rows)) {
    Values totals(node.ports[0].yields.size());
    for (int64_t column = 0; column < columns; ++column) {
      const Values terms = run(node.ports[0], row * columns + column, {}, from, to);
      std::ranges::transform(totals, terms, totals.begin(), std::plus());
    }
    const Values passed = run(finish, row, totals, from, to);
    for (int64_t column = 0; node.ports.size() == 3 && column < columns; ++column)
      run(node.store(), row * columns + column, passed, from, to);
  }
}

/// Returns how many of the optimised nodes are the product of fusion.
int64_t expect_same_bytes(const std::vector<Node>& program, const std::vector<StorageRef>& survivors,
                          Random& random) {
  Memory expected;
  const auto fill = [&](const StorageRef& storage) {
    while (std::ssize(expected[storage]) < storage->bytes) expected[storage].push_back(random.below(256));
  };
  std::ranges::for_each(survivors, fill);
  for (const Node& node : program)
    node.for_each_access([&](const graph::Access& access) { fill(access.view.storage); });
  Memory actual = expected;

  std::vector<Node> nodes;
  for (Node node : program) {
    // An operation acts as if it read all of its inputs first.
    Memory before = expected;
    run(node, before, expected, random);
    std::ranges::move(runtime::separate_reads_from_writes(node, allocate), std::back_inserter(nodes));
    nodes.push_back(std::move(node));
  }
  const auto outlives = [&](const graph::Storage* storage) {
    return std::ranges::count(survivors, storage, &StorageRef::get) > 0;
  };
  graph::forward_fills(nodes);
  graph::fuse_rearrangements(nodes, outlives);
  nodes = graph::fuse(std::move(nodes));
  graph::drop_dead_work(nodes, outlives);
  for (const Node& node : nodes) run(node, actual, actual, random);

  for (const StorageRef& storage : survivors) EXPECT_EQ(actual[storage], expected[storage]);
  return std::ranges::count_if(nodes,
                               [](const Node& node) { return node.name.find('+') != std::string::npos; });
}

/// Makes nodes of 12 elements on a few small storages, so that they often overlap.
struct Generator {
  View output(const Dims& shape, const StorageRef& storage) {
    const Dims order =
        random.one_in(4) ? random.shuffled(Dims::range(0, shape.size())) : Dims::range(0, shape.size());
    View view = View::contiguous(storage, random.one_in(12) ? DType::U8 : DType::I32, shape.pick(order));
    if (random.one_in(6)) view.offset = random.pick(Dims{1, 6, 12});
    if (random.one_in(16)) view = view.flip(0);
    return view.permute(inverse_permutation(order));
  }

  View input(const Dims& shape) {
    const View view = output(shape, random.pick(live));
    return random.one_in(12) ? view.select(0, 0) : view;
  }

  Value operand(Expression& at, const Dims& shape) {
    const Value position = at.read(View::positions(shape));
    switch (random.below(16)) {
      case 0: return position;
      case 1: return at.read(input(shape), {.guard = position & 1});
      case 2: return at.read(input(shape), {.shift = position & 3});
      default: return at.read(input(shape));
    }
  }

  Node node() {
    // A free: only the nodes made so far still refer to the old storage.
    if (random.one_in(4)) live[random.below(std::ssize(live))] = allocate(kBytes);
    const Dims shape = random.pick(std::array<Dims, 4>{Dims{12}, {3, 4}, {4, 3}, {2, 2, 3}});
    live = random.shuffled(live);
    if (random.one_in(8)) {
      const View out = output(shape, live[0]);
      return sum(out, output(shape + Dims{2}, random.pick(live)));
    }
    if (shape.size() > 1 && random.one_in(3)) {
      const View operand = output(shape, random.pick(live));
      if (random.one_in(3)) return sum(output(shape.slice(0, shape.size() - 1), live[0]), operand);
      return add_row_sums(output(shape, live[0]), operand);
    }
    if (random.one_in(8)) {
      const int value = random.below(1000);
      return map("fill", output(shape, live[0]),
                 [&](Expression& at) { return at.argument(value, DType::I32); });
    }
    Expression at(shape);
    for (int written = random.one_in(4) ? 2 : 1; written-- > 0;) {
      Value value = operand(at, shape) * 3;
      if (random.one_in(2)) value = value + operand(at, shape);
      graph::Reach reach;
      if (random.one_in(16)) reach.guard = value & 1;
      at.write(output(shape, live[written]), value + 1, reach);
    }
    return make_node("map", graph::Map{}, at.finish());
  }

  static constexpr int64_t kBytes = 36 * 4;
  Random random;
  std::vector<StorageRef> live{allocate(kBytes), allocate(kBytes), allocate(kBytes), allocate(kBytes)};
};

TEST(Equivalence, RandomProgramsLeaveTheSameBytesOnceOptimised) {
  constexpr int kPrograms = 2000;
  int64_t fused = 0;
  for (int seed = 0; seed < kPrograms && !HasFailure(); ++seed) {
    SCOPED_TRACE(::testing::Message() << "seed " << seed);
    Generator generator{Random(seed)};
    std::vector<Node> program(10);
    std::ranges::generate(program, [&] { return generator.node(); });
    fused += expect_same_bytes(program, generator.live, generator.random);
  }
  if (HasFailure()) return;
  EXPECT_GT(fused, kPrograms) << "the programs fuse too rarely to prove much";
}

/// Writes a tensor in the phases of a stride, some of which may be missing or twice there, and then reads it.
std::vector<Node> program_of_pieces(Generator& generator) {
  Random& random = generator.random;
  const Dims shape = random.pick(std::array<Dims, 4>{Dims{12}, {3, 4}, {4, 3}, {2, 2, 3}});
  const View whole = generator.output(shape, generator.live[0]);
  std::vector<View> pieces{whole};
  for (int dim = 0; dim < shape.size(); ++dim) {
    const int step = 1 + random.below(2);
    for (const View& piece : std::exchange(pieces, {})) {
      for (int first = 0; first < step; ++first)
        pieces.push_back(piece.slice(dim, first, ceil_div(shape[dim] - first, step), step));
    }
  }
  if (random.one_in(3)) pieces.front() = random.one_in(2) ? whole : random.pick(pieces);

  std::vector<Node> program;
  for (const View& piece : pieces) {
    if (random.one_in(12)) program.push_back(generator.node());
    Expression at(piece.shape);
    const View input = random.one_in(8) ? generator.input(piece.shape) : tensor(piece.shape);
    at.write_piece(piece, at.read(input) * 5, whole.span());
    program.push_back(make_node("piece", graph::Map{}, at.finish()));
  }
  for (View last = whole; program.size() < pieces.size() + 2;) {
    const View out = random.one_in(4) ? last : generator.output(shape, random.pick(generator.live));
    const View other = random.one_in(4) ? out : generator.input(shape);
    program.push_back(add(out, std::exchange(last, out), other));
  }
  return program;
}

TEST(Equivalence, ConsumersOfPiecesLeaveTheSameBytes) {
  constexpr int kPrograms = 4000;
  int64_t dealt_out = 0;
  for (int seed = 0; seed < kPrograms && !HasFailure(); ++seed) {
    SCOPED_TRACE(::testing::Message() << "seed " << seed);
    Generator generator{Random(seed)};
    const std::vector<Node> program = program_of_pieces(generator);
    dealt_out += expect_same_bytes(program, generator.live, generator.random) > 2 ? 1 : 0;
  }
  EXPECT_GT(dealt_out, kPrograms / 20) << "the programs fuse too rarely to prove much";
}

/// A norm, a gated layer and a rotation, whose tensors may be anywhere, with other work between their steps.
std::vector<Node> program_of_layers(Generator& generator) {
  Random& random = generator.random;
  std::vector<Node> program;
  const auto step = [&](const Dims& shape, const auto& make) {
    if (random.one_in(8)) program.push_back(generator.node());
    View out = random.one_in(4) ? generator.output(shape, random.pick(generator.live)) : tensor(shape);
    program.push_back(make(out));
    return out;
  };
  const auto plus = [&](const View& a, const View& b) {
    return step(a.shape, [&](const View& out) { return add(out, a, b); });
  };
  const auto sums = [&](const View& a) { return step({3}, [&](const View& out) { return sum(out, a); }); };
  const View x = generator.output({3, 4}, generator.live[0]);
  const View first = sums(random.one_in(2) ? x : plus(x, x));
  const View both = plus(first, sums(generator.output({3, 4}, generator.live[1])));
  const View normed = plus(plus(x, both.repeat(1, 1)), first.repeat(1, 1));
  const View half = plus(normed.slice(1, 2, 2), normed.slice(1, 0, 2));
  const View rotated = plus(normed.split(1, 2), half.repeat(1, 1));
  program.push_back(scale(generator.output(rotated.shape, random.pick(generator.live)), rotated));
  return program;
}

TEST(Equivalence, NormsGatesAndRotationsLeaveTheSameBytes) {
  constexpr int kPrograms = 3000;
  int64_t fused = 0;
  for (int seed = 0; seed < kPrograms && !HasFailure(); ++seed) {
    SCOPED_TRACE(::testing::Message() << "seed " << seed);
    Generator generator{Random(seed)};
    const std::vector<Node> program = program_of_layers(generator);
    fused += expect_same_bytes(program, generator.live, generator.random);
  }
  EXPECT_GT(fused, kPrograms) << "the programs fuse too rarely to prove much";
}

TEST(Equivalence, AConsumerSeesAWriteThatItsProducerListsBeforeARead) {
  const View a = tensor({4});
  const View b = tensor({4});
  const View out = tensor({4});
  Expression swap(a.shape);
  swap.write(a, swap.read(b));
  swap.write(b, swap.read(a));
  Random random(1);
  EXPECT_EQ(expect_same_bytes({make_node("swap", graph::Map{}, swap.finish()), scale(out, a)}, {out.storage},
                              random),
            1);
}

}  // namespace
}  // namespace pumice::tests
