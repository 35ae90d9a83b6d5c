#include <cerrno>
#include <fstream>

#include "engine/onnx/file.h"
#include "engine/onnx/tensor_proto.h"
#include "engine/tools/commands.h"
#include "engine/tools/workload.h"

namespace spotter::tools {
namespace {

absl::StatusOr<HostTensor> ReadTensor(const std::filesystem::path& path) {
  SPOTTER_ASSIGN_OR_RETURN(const std::string bytes, ReadOnnxFile(path));
  return ParseTensor(bytes);
}

absl::StatusOr<std::vector<HostTensor>> RunOnDevice(const Network& network,
                                                    std::span<HostTensor> inputs) {
  SPOTTER_ASSIGN_OR_RETURN(device::Session session, OpenSession());
  return session.RunOnce(network, inputs);
}

}  // namespace

absl::Status RunNetwork(const DetectorOptions& model, const RunOptions& options,
                        cpu::ThreadPool& pool) {
  SPOTTER_ASSIGN_OR_RETURN(const auto network,
                           LoadNetwork(model, options.on_device ? Target::kDevice : Target::kCpu));
  std::vector<HostTensor> inputs;
  for (const std::filesystem::path& path : options.inputs) {
    absl::StatusOr<HostTensor> input = ReadTensor(path);
    SPOTTER_RETURN_IF_ERROR(Within(path.string(), input.status()));
    inputs.push_back(*std::move(input));
  }
  cpu::Context context(&pool);
  SPOTTER_ASSIGN_OR_RETURN(
      const std::vector<HostTensor> outputs,
      options.on_device ? RunOnDevice(*network, inputs) : network->Run(inputs, context));

  std::error_code error;
  std::filesystem::create_directories(options.output_dir, error);
  if (error)
    return absl::ErrnoToStatus(error.value(), "cannot create " + options.output_dir.string());
  const Graph& graph = network->graph();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::filesystem::path path = options.output_dir / absl::StrCat("output_", i, ".pb");
    const std::string bytes = SerializeTensor(outputs[i], graph.values[graph.outputs[i]].name);
    if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
      return absl::ErrnoToStatus(errno, "cannot write " + path.string());
    }
  }
  return absl::OkStatus();
}

}  // namespace spotter::tools
