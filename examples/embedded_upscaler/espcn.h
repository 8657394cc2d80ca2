#pragma once

// ESPCN (Shi and others, 2016), with the weights that export_weights.py writes.

#include <cmath>
#include <fstream>
#include <pumice/pumice.hpp>

template <class T>
std::vector<T> read_values(std::istream& file, int64_t count) {
  if (count < 1 || count > 1 << 24) throw std::runtime_error("these are not ESPCN's weights");
  std::vector<T> values(count);
  if (!file.read(reinterpret_cast<char*>(values.data()), count * sizeof(T)))
    throw std::runtime_error("the file of weights is missing or cut short");
  return values;
}

/// From a plane of (height, width) to a larger one.
inline pumice::Tensor espcn(pumice::Graph& graph, const pumice::Tensor& luma, const char* weights) {
  using pumice::Operation;
  const auto reshape = [](const pumice::Tensor& x, const pumice::Shape& shape) {
    return Operation("reshape", {{"shape", shape}})(x);
  };
  const int64_t height = luma.shape()[0];
  const int64_t width = luma.shape()[1];

  std::ifstream file(weights, std::ios::binary);
  pumice::Tensor x = reshape(luma, {1, 1, height, width});
  for (int64_t layers = read_values<int64_t>(file, 1)[0]; layers > 0; --layers) {
    const pumice::Shape shape = read_values<int64_t>(file, 4);
    const auto weight = graph.constant(PUMICE_FLOAT32, shape,
                                       read_values<float>(file, shape[0] * shape[1] * shape[2] * shape[3]));
    const auto bias = graph.constant(PUMICE_FLOAT32, {shape[0]}, read_values<float>(file, shape[0]));
    x = Operation("convolution", {{"padding", pumice::Shape{shape[2] / 2, shape[3] / 2}}})(x, weight, bias);
    if (layers > 1) x = Operation("relu")(x);
  }

  // Each channel is one pixel of a small square.
  const int64_t scale = std::lround(std::sqrt(x.shape()[1]));
  x = Operation("permute", {{"order", {2, 0, 3, 1}}})(reshape(x, {scale, scale, height, width}));
  return reshape(x, {height * scale, width * scale});
}
