#include "engine/onnx/external_data.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include <absl/strings/numbers.h>

#include "engine/graph/graph.h"

namespace spotter {
namespace {

namespace fs = std::filesystem;

// Many tensors could name the same bytes, so the files' sizes are no bound.
constexpr int64_t kMaxBytes = int64_t{4} << 30;

bool IsWithin(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

absl::StatusOr<fs::path> ExternalData::Locate(const std::string& location) const {
  const absl::Status outside = Invalid("it is outside the model's folder");
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.contains('\0')) return Invalid("that is no file name");
  if (relative.is_absolute() || *relative.begin() == "..") return outside;

  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_, error).parent_path(), error);
  // In a model hub's cache, the model and its weights are both links into one other folder.
  const fs::path real_folder = fs::canonical(model_, error).parent_path();
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read it");
  if (!IsWithin(file, folder) && file.parent_path() != real_folder) return outside;
  return file;
}

absl::StatusOr<HostTensor> ExternalData::Read(std::map<std::string, std::string>& entries,
                                              DataType type, const Shape& shape) {
  const auto read = [&]() -> absl::StatusOr<HostTensor> {
    const int64_t needed = ElementCount(shape) * SizeOf(type);
    int64_t offset = 0;
    int64_t length = needed;
    for (const auto& [key, number] : {std::pair("offset", &offset), {"length", &length}}) {
      if (entries.contains(key) && (!absl::SimpleAtoi(entries[key], number) || *number < 0))
        return Invalid(key, " is ", Quoted(entries[key]));
    }
    if (length != needed) {
      return Invalid("length is ", length, ", but ", ToString(type), " ", ToString(shape),
                     " needs ", needed);
    }
    SPOTTER_ASSIGN_OR_RETURN(const fs::path path, Locate(entries["location"]));
    std::error_code error;
    const auto size = static_cast<int64_t>(fs::file_size(path, error));
    if (error) return absl::ErrnoToStatus(error.value(), "cannot read it");
    if (offset > size - length) {
      return Invalid("it has ", size, " bytes, but the tensor takes ", length, " from ", offset,
                     "; it may be cut off");
    }
    if ((bytes_read_ += length) > kMaxBytes)
      return Invalid("the weights are past the limit of ", kMaxBytes >> 30, " GiB");

    HostTensor tensor(type, shape);
    if (!std::ifstream(path, std::ios::binary).seekg(offset).read(tensor.data<char>(), length))
      return absl::ErrnoToStatus(errno, "cannot read it");
    files_.insert(model_.parent_path() / fs::path(entries["location"]).lexically_normal());
    return tensor;
  };
  absl::StatusOr<HostTensor> tensor = read();
  SPOTTER_RETURN_IF_ERROR(Within("external data " + Quoted(entries["location"]), tensor.status()));
  return tensor;
}

}  // namespace spotter
