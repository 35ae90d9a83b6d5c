#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace spotter::tools {

// What an ONNX file says of itself, whether or not Spotter can run it. The text is any bytes.
struct FileFacts {
  struct Tensor {
    std::string name;
    std::string type;
    std::string shape;  // Such as "[batch,3,640,640]".
  };

  std::string producer;
  int64_t opset = 0;
  std::vector<std::string> metadata_keys;
  std::vector<Tensor> inputs;  // Without the weights that are listed as inputs.
  std::vector<Tensor> outputs;
  std::map<std::string, int> operators;  // With their numbers of nodes.
  int64_t parameters = 0;
};

absl::StatusOr<FileFacts> ReadFacts(const std::string& bytes);

}  // namespace spotter::tools
