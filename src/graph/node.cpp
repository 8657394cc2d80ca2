#include "graph/node.h"

#include "graph/expression.h"

namespace pumice::graph {

int64_t Node::work() const {
  // A GPU does some tens of multiply-adds in the time that it takes to move one element.
  constexpr int64_t kWorkPerElement = 32;
  int64_t work = 0;
  for (const Port& port : ports) work = std::max(work, port.shape.product() * kWorkPerElement);
  if (is<Matmul>()) return std::max(work, store().shape.product() * ports[0].axis_size(2));
  return work;
}

Node make_transfer(StorageRef source, ByteRange range, StorageRef destination, int64_t offset) {
  const Dims shape{range.size()};
  Expression load(shape);
  load.yield(load.read({std::move(source), DType::U8, range.begin, shape, {1}}));
  Expression store(shape);
  store.write({std::move(destination), DType::U8, offset, shape, {1}}, store.given(0, DType::U8));
  return make_node("transfer", Transfer{}, load.finish(), store.finish());
}

}  // namespace pumice::graph
