// Times each pass of planning on a program, and on one ten times as long. A linear pass takes ten times as
// long, and a quadratic one a hundred. The last pass makes the whole plan, for pumice:0.

#include <fmt/format.h>

#include <chrono>

#include "devices/devices.h"
#include "graph/arena.h"
#include "graph/dead_work.h"
#include "graph/expression.h"
#include "graph/fills.h"
#include "graph/fusion.h"
#include "graph/ordering.h"
#include "graph/varying.h"
#include "runtime/planner.h"

namespace pumice {
namespace {

using graph::Node;
using graph::View;
using Nodes = std::vector<Node>;

constexpr int64_t kShortLength = 500;
constexpr int64_t kSide = 16;

View tensor(const Dims& shape = {kSide, kSide}) {
  return View::contiguous(std::make_shared<graph::Storage>(4 * shape.product()), DType::F32, shape);
}

Node add(const View& out, const View& a, const View& b) {
  graph::Expression element(out.shape);
  const graph::Value first = element.read(a);
  element.write(out, first + element.read(b));
  return make_node("add", graph::Map{}, element.finish());
}

/// Node number `index` of a program.
using Program = std::function<Node(int64_t index)>;

std::vector<std::pair<std::string_view, Program>> programs(int64_t length) {
  const View one = tensor();
  const View rows = tensor({length + 1, kSide, kSide});
  const View columns = tensor({kSide, length + 1, kSide});
  std::vector<View> own(length + 1);
  std::ranges::generate(own, [] { return tensor(); });
  const auto is_early = [=](int64_t index) { return index < length / 2; };
  return {
      {"a chain", [=](int64_t i) { return add(own[i + 1], own[i], one); }},
      {"a chain that cannot fuse",
       [=](int64_t i) { return add(own[i + 1], own[i], own[i].transpose(0, 1)); }},
      {"a fan out", [=](int64_t i) { return add(own[i], one, one); }},
      {"a fan out and in",
       [=](int64_t i) { return is_early(i) ? add(own[i], one, one) : add(one, one, own[i - length / 2]); }},
      {"writes to rows", [=](int64_t i) { return add(rows.select(0, i), own[i], one); }},
      {"writes to columns", [=](int64_t i) { return add(columns.select(1, i), own[i], one); }},
      {"a recurrence in columns",
       [=](int64_t i) { return add(columns.select(1, i + 1), columns.select(1, i), one); }},
      {"writes, then reads of all",
       [=](int64_t i) {
         return is_early(i) ? add(rows.select(0, i), one, one) : add(tensor(rows.shape), rows, own[i]);
       }},
  };
}

std::vector<graph::Task> tasks_of(const Nodes& nodes) {
  std::vector<graph::Task> tasks;
  for (const Node& node : nodes) {
    graph::Task& task = tasks.emplace_back(graph::Task{0, {}});
    node.for_each_access([&](const graph::Access& access) {
      task.touches.push_back({access.view.storage.get(), access.range, access.writes});
    });
  }
  return tasks;
}

void plan_arena(const Nodes& nodes) {
  std::vector<graph::Lifetime> lifetimes;
  for (const Node& node : nodes)
    lifetimes.push_back({node.store().accesses.back().range.size(), lifetimes.size(), 2 * lifetimes.size()});
  graph::plan_arena(lifetimes);
}

void make_plan(Nodes& nodes) {
  graph::Window window(std::move(nodes));
  runtime::Planner(devices::stream(0).device(), {}, INT64_MAX / 2).plan_for(window);
}

using Pass = void (*)(Nodes&);

constexpr std::pair<std::string_view, Pass> kPasses[] = {
    {"key", [](Nodes& nodes) { const graph::Window window(std::move(nodes)); }},
    {"dead work", [](Nodes& nodes) { drop_dead_work(nodes, [](const graph::Storage*) { return true; }); }},
    {"fills", [](Nodes& nodes) { forward_fills(nodes); }},
    {"fuse", [](Nodes& nodes) { fuse(std::move(nodes)); }},
    {"batch", [](Nodes& nodes) { batch(tasks_of(nodes)); }},
    {"stage", [](Nodes& nodes) { stage(tasks_of(nodes), INT64_MAX); }},
    {"arena", [](Nodes& nodes) { plan_arena(nodes); }},
    {"variation",
     [](Nodes& nodes) {
       spread_variation(nodes, {nodes.front().store().accesses.front().view.storage.get()});
     }},
    {"plan", make_plan},
};

double least_seconds(Pass pass, const Program& program, int64_t length) {
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int attempt = 0; attempt < 3; ++attempt) {
    Nodes nodes;
    while (std::ssize(nodes) < length) nodes.push_back(program(std::ssize(nodes)));
    const auto start = std::chrono::steady_clock::now();
    pass(nodes);
    least = std::min<std::chrono::duration<double>>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

void report() {
  constexpr int64_t kLongLength = 10 * kShortLength;
  fmt::print("Microseconds a node at {} nodes, and the time over that at {}, for {}\n\n{:26}", kLongLength,
             kShortLength, devices::stream(0).capabilities().name, "");
  for (const auto& [name, pass] : kPasses) fmt::print("{:>12}", name);
  const auto brief = programs(kShortLength);
  for (size_t number = 0; const auto& [shape, program] : programs(kLongLength)) {
    fmt::print("\n{:26}", shape);
    for (const auto& [name, pass] : kPasses) {
      const double seconds = least_seconds(pass, program, kLongLength);
      fmt::print("{:7.1f} {:3.0f}x", 1e6 * seconds / kLongLength,
                 seconds / least_seconds(pass, brief[number].second, kShortLength));
    }
    ++number;
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace pumice

int main() { pumice::report(); }
