#include "engine/onnx/tensor_proto.h"

#include <algorithm>
#include <bit>
#include <span>

#include <onnx/onnx_pb.h>

namespace spotter {
namespace {

static_assert(std::endian::native == std::endian::little, "raw_data is little-endian");

constexpr std::pair<int, DataType> kTypes[] = {
    {onnx::TensorProto::FLOAT, DataType::kF32}, {onnx::TensorProto::FLOAT16, DataType::kF16},
    {onnx::TensorProto::UINT8, DataType::kU8},  {onnx::TensorProto::INT16, DataType::kS16},
    {onnx::TensorProto::INT32, DataType::kS32}, {onnx::TensorProto::INT64, DataType::kS64},
    {onnx::TensorProto::INT8, DataType::kS8},   {onnx::TensorProto::UINT16, DataType::kU16},
    {onnx::TensorProto::BOOL, DataType::kBool}, {onnx::TensorProto::DOUBLE, DataType::kF64}};

// The length is checked before anything is allocated.
template <typename Stored, typename Field>
absl::StatusOr<HostTensor> FromField(DataType type, const Shape& shape, const Field& field) {
  const int64_t needed = ElementCount(shape) * SizeOf(type);
  const int64_t present = std::ssize(field) * int64_t{sizeof(Stored)};
  if (present != needed) {
    return Invalid("it holds ", present, " bytes, but ", ToString(type), " ", ToString(shape),
                   " needs ", needed);
  }
  HostTensor tensor(type, shape);
  std::ranges::copy(field, tensor.data<Stored>());
  return tensor;
}

absl::StatusOr<HostTensor> ReadValues(const onnx::TensorProto& proto, DataType type,
                                      const Shape& shape, ExternalData* external) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    if (external == nullptr)
      return Unsupported("its data is in another file, which is not at hand");
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return external->Read(entries, type, shape);
  }
  if (proto.has_raw_data()) return FromField<char>(type, shape, proto.raw_data());
  if (type == DataType::kF32) return FromField<float>(type, shape, proto.float_data());
  if (type == DataType::kF64) return FromField<double>(type, shape, proto.double_data());
  if (type == DataType::kS64) return FromField<int64_t>(type, shape, proto.int64_data());
  // The low bits of each entry, for F16 too.
  if (SizeOf(type) == 4) return FromField<int32_t>(type, shape, proto.int32_data());
  if (SizeOf(type) == 2) return FromField<uint16_t>(type, shape, proto.int32_data());
  return FromField<uint8_t>(type, shape, proto.int32_data());
}

}  // namespace

absl::StatusOr<DataType> ImportType(int64_t code) {
  for (const auto& [known, type] : kTypes) {
    if (code == known) return type;
  }
  const std::string name = onnx::TensorProto::DataType_Name(static_cast<int>(code));
  return Unsupported("element type ", name.empty() ? absl::StrCat(code) : name,
                     " is not supported");
}

absl::StatusOr<HostTensor> ImportTensor(const onnx::TensorProto& proto, ExternalData* external) {
  SPOTTER_ASSIGN_OR_RETURN(const DataType type, ImportType(proto.data_type()));
  const Shape shape(std::from_range, proto.dims());
  SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
  SPOTTER_ASSIGN_OR_RETURN(HostTensor tensor, ReadValues(proto, type, shape, external));
  if (type == DataType::kBool) {
    for (uint8_t& value : std::span(tensor.data<uint8_t>(), tensor.size())) value = value != 0;
  }
  return tensor;
}

absl::StatusOr<HostTensor> ParseTensor(absl::string_view bytes) {
  onnx::TensorProto proto;
  if (bytes.size() > INT32_MAX ||
      !proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !proto.has_data_type()) {
    return Invalid("not an ONNX tensor, or cut off");
  }
  return ImportTensor(proto);
}

std::string SerializeTensor(const HostTensor& tensor, const std::string& name) {
  onnx::TensorProto proto;
  proto.set_name(name);
  proto.set_data_type(
      std::ranges::find(kTypes, tensor.type(), &std::pair<int, DataType>::second)->first);
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(std::string(tensor.data<char>(), tensor.data<char>() + tensor.byte_size()));
  return proto.SerializeAsString();
}

}  // namespace spotter
