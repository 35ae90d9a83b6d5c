#pragma once

#include <cstdint>
#include <string>

#include "engine/graph/host_tensor.h"
#include "engine/onnx/external_data.h"

namespace onnx {
class TensorProto;
}

namespace spotter {

// `code` is a TensorProto.DataType.
absl::StatusOr<DataType> ImportType(int64_t code);

// Without `external`, a tensor whose data is in another file is refused.
absl::StatusOr<HostTensor> ImportTensor(const onnx::TensorProto& proto,
                                        ExternalData* external = nullptr);

// A serialized TensorProto, as in the .pb files of ONNX's tests.
absl::StatusOr<HostTensor> ParseTensor(absl::string_view bytes);
std::string SerializeTensor(const HostTensor& tensor, const std::string& name);

}  // namespace spotter
