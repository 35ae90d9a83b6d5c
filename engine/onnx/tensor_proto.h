#pragma once

#include <cstdint>
#include <string>

#include "engine/graph/host_tensor.h"

namespace onnx {
class TensorProto;
}

namespace spotter {

// `code` is a TensorProto.DataType.
absl::StatusOr<DataType> ImportType(int64_t code);

absl::StatusOr<HostTensor> ImportTensor(const onnx::TensorProto& proto);

// A serialized TensorProto, as in the .pb files of ONNX's tests.
absl::StatusOr<HostTensor> ParseTensor(absl::string_view bytes);
std::string SerializeTensor(const HostTensor& tensor, const std::string& name);

}  // namespace spotter
