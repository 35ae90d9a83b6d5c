#include "engine/detect/text.h"

#include <cerrno>
#include <fstream>

#include <absl/strings/ascii.h>
#include <nlohmann/json.hpp>

#include "engine/graph/graph.h"

namespace spotter {
namespace {

constexpr size_t kMaxNameBytes = 256;
constexpr size_t kMaxFileBytes = 1 << 20;

}  // namespace

std::string Printable(absl::string_view text) {
  using nlohmann::json;
  std::string spoiled(text);
  for (size_t i = 0; i < spoiled.size(); ++i) {
    const bool is_wide_control = spoiled[i] == '\xc2' && (spoiled[i + 1] & 0xe0) == 0x80;
    if (is_wide_control || absl::ascii_iscntrl(spoiled[i])) spoiled[i] = '\xff';
  }
  return json::parse(json(spoiled).dump(-1, ' ', false, json::error_handler_t::replace));
}

absl::Status CheckName(absl::string_view name) {
  if (name.empty()) return Invalid("the name is empty");
  if (name.size() > kMaxNameBytes)
    return Invalid(Quoted(name), " is longer than ", kMaxNameBytes, " bytes");
  if (Printable(name) != name)
    return Invalid(Quoted(name), " is not UTF-8 text, or has a control character");
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  const std::string name = Printable(path.string());
  std::string text(kMaxFileBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (file.good()) return Invalid(name, ": the file is over the limit of 1 MiB");
  if (!file.eof()) return absl::ErrnoToStatus(errno, name + ": cannot read the file");
  text.resize(file.gcount());
  return text;
}

}  // namespace spotter
