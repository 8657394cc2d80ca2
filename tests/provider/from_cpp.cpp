// from_cpp LIBRARY MODEL: prints the sum of the model's output for an image of threes.

#include <onnxruntime_cxx_api.h>

#include <iostream>
#include <numeric>

#include "manual.h"

int main(int /*count*/, char** arguments) {
  Ort::Env environment;
  Ort::Session session = pumice_session(environment, arguments[1], arguments[2]);
  const std::array<int64_t, 4> shape{1, 1, 24, 24};
  std::vector<float> pixels(24 * 24, 3);
  const auto host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const auto input = Ort::Value::CreateTensor(host, pixels.data(), pixels.size(), shape.data(), shape.size());
  const char* const input_name = "x";
  const char* const output_name = "y";
  const auto outputs = session.Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, 1);
  const float* const result = outputs[0].GetTensorData<float>();
  std::cout << std::reduce(result, result + 48 * 48) << '\n';
}
